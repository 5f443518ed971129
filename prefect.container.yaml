# For a Docker, Kubernetes or ECS work pool, where each run starts on an empty disk.
#
# docker build --tag segmentry .
# prefect work-pool create containers --type docker
# prefect deploy --all --prefect-file prefect.container.yaml
#
# Point `data` and `outputs` at your own, and make the schedules active. See docs/deploying.md.
name: segmentry

# The code is in the image, so there is nothing to fetch.
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: /home/segmentry

definitions:
  pool: &pool
    name: containers
    job_variables:
      image: segmentry:latest
      image_pull_policy: IfNotPresent
  settings: &settings
    data: s3://shop/raw/orders.csv
    outputs: s3://shop/segments

deployments:
  - name: refit
    description: Find the segments, and pause for approval. Each run continues the last approved one.
    entrypoint: segmentry.flows.segment.segment
    work_pool: *pool
    concurrency_limit: 1
    schedules:
      - cron: "0 6 1 * *"
        timezone: UTC
        active: false
    parameters:
      settings: *settings
    triggers:
      - name: refit on drift
        type: event
        expect: [segmentry.drift.detected]
        match:
          prefect.resource.id: segmentry.score.*
          segmentry.outputs: s3://shop/segments

  - name: latest
    description: Label new data with the last approved run, and report drift.
    entrypoint: segmentry.flows.score.score
    work_pool: *pool
    schedules:
      - cron: "0 5 * * *"
        timezone: UTC
        active: false
    parameters:
      settings: *settings

  - name: pending
    description: Reopen the form of a run that nobody answered in time.
    entrypoint: segmentry.flows.review.review
    work_pool: *pool

  - name: audience
    description: Choose whom to contact, and hold out a control group. Give it a name.
    entrypoint: segmentry.flows.campaign.campaign
    work_pool: *pool
    parameters:
      settings: *settings

  - name: effect
    description: Measure a campaign against its control group. Give its folder.
    entrypoint: segmentry.flows.measure.measure
    work_pool: *pool
    parameters:
      settings: *settings

  - name: edits
    description: Make a new run from a finished one, with other names, merges, splits or rules.
    entrypoint: segmentry.flows.revise.revise
    work_pool: *pool
    parameters:
      settings:
        run: latest
        outputs: s3://shop/segments
