# prefect work-pool create segmentry --type process
# prefect deploy --all
# prefect worker start --pool segmentry
#
# Point `data` at your own, and make the schedules active. docs/deploying.md has the whole way.
name: segmentry

definitions:
  pool: &pool
    name: segmentry

deployments:
  - name: refit
    description: Find the segments, and pause for approval. Each run continues the last approved one.
    entrypoint: flows/segment.py:segment
    work_pool: *pool
    concurrency_limit: 1
    schedules:
      - cron: "0 6 1 * *"
        timezone: UTC
        active: false
    parameters:
      settings:
        data: data/raw/shop/orders.csv
        outputs: outputs

  - name: latest
    description: Label new data with the last approved run, and report drift.
    entrypoint: flows/score.py:score
    work_pool: *pool
    schedules:
      - cron: "0 5 * * *"
        timezone: UTC
        active: false
    parameters:
      settings:
        data: data/raw/shop/orders.csv
        outputs: outputs

  - name: pending
    description: Reopen the form of a run that nobody answered in time.
    entrypoint: flows/review.py:review
    work_pool: *pool

  - name: edits
    description: Make a new run from a finished one, with other names, merges, splits or rules.
    entrypoint: flows/revise.py:revise
    work_pool: *pool
    parameters:
      settings:
        run: latest
        outputs: outputs

  - name: audience
    description: Choose whom to contact, and hold out a control group. Give it a name.
    entrypoint: flows/campaign.py:campaign
    work_pool: *pool
    parameters:
      settings:
        data: data/raw/shop/orders.csv
        outputs: outputs

  - name: effect
    description: Measure a campaign against its control group. Give its folder, and the results.
    entrypoint: flows/measure.py:measure
    work_pool: *pool
    parameters:
      settings:
        outputs: outputs

  - name: team
    description: Ask a question of the data. A supervisor routes the work.
    entrypoint: flows/ask.py:ask
    work_pool: *pool
    parameters:
      settings:
        request: Which columns have missing values?
        data: data/raw/shop/orders.csv
        outputs: outputs
