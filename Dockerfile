FROM python:3.11-slim

ARG EXTRAS=s3,postgres,text
ENV PIP_NO_CACHE_DIR=1 PIP_CONSTRAINT=/opt/segmentry/constraints.txt

# For `text`: PyPI's PyTorch brings several gigabytes of CUDA. This is PyTorch's own CPU build.
COPY constraints.txt /opt/segmentry/
RUN pip install --no-deps --index-url https://download.pytorch.org/whl/cpu torch

COPY . /opt/segmentry
RUN pip install "/opt/segmentry[$EXTRAS]"

RUN useradd --create-home segmentry
USER segmentry
WORKDIR /home/segmentry
CMD ["segmentry", "--help"]
