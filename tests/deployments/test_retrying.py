"""What Prefect's UI sends is not turned away because SQLite is busy."""

from concurrent.futures import ThreadPoolExecutor

import httpx


def test_runs_are_created_once_each_while_others_write(prefect_url):
    with httpx.Client(base_url=prefect_url, timeout=120, trust_env=False) as api:
        flow = api.post("/flows/", json={"name": "busy"}).json()["id"]
        made = api.post("/deployments/", json={"name": "busy", "flow_id": flow}).json()["id"]

        def create(_):
            done = {"state": {"type": "COMPLETED"}}
            return api.post(f"/deployments/{made}/create_flow_run", json=done).status_code

        with ThreadPoolExecutor(2) as pool:
            assert set(pool.map(create, range(12))) == {201}
        own = {"deployments": {"id": {"any_": [made]}}}
        assert api.post("/flow_runs/count", json=own).json() == 12
