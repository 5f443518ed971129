"""An S3 server on loopback, which can be told to fail."""

import threading
from contextlib import contextmanager

import boto3
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import WSGIRequestHandler, make_server

SECRET = "not-a-real-secret-77c1"


class _Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass


class Bucket:
    """The bucket `shop`. `refuses` is given each request's method and path."""

    def __init__(self):
        self.app, self.refuses = DomainDispatcherApplication(create_backend_app), lambda *_: False
        self.server = make_server("127.0.0.1", 0, self, threaded=True, request_handler=_Quiet)
        self.url = f"http://127.0.0.1:{self.server.port}"
        self.variables = {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self.s3 = boto3.client(
            "s3",
            "us-east-1",
            endpoint_url=self.url,
            aws_access_key_id="test",
            aws_secret_access_key=SECRET,
        )

    def __call__(self, request, respond):
        if not self.refuses(request["REQUEST_METHOD"], request["PATH_INFO"]):
            return self.app(request, respond)
        respond("403 Forbidden", [("Content-Type", "application/xml")])
        return [b"<Error><Code>AccessDenied</Code><Message>Refused</Message></Error>"]

    def listed(self, prefix=""):
        listed = self.s3.list_objects_v2(Bucket="shop", Prefix=prefix)
        return [item["Key"] for item in listed.get("Contents", [])]

    def get(self, key):
        return self.s3.get_object(Bucket="shop", Key=key.removeprefix("s3://shop/"))["Body"].read()

    def put(self, key, table):
        self.s3.put_object(Bucket="shop", Key=key, Body=table.to_csv(index=False).encode())
        return f"s3://shop/{key}"


@contextmanager
def serving():
    bucket = Bucket()
    threading.Thread(target=bucket.server.serve_forever, daemon=True).start()
    bucket.s3.create_bucket(Bucket="shop")
    try:
        yield bucket
    finally:
        bucket.refuses = lambda *_: False
        for key in bucket.listed():  # moto's buckets belong to the process
            bucket.s3.delete_object(Bucket="shop", Key=key)
        bucket.server.shutdown()
