# Three deployments of scoregate's flows for a work pool. README.md, beside this file, has the commands.
# `prefect deploy` fills in each {{ $NAME }} from its own environment.
name: scoregate

# The entry points are modules of the installed package, so there is no code to fetch.
pull: []

definitions:
  pool: &pool
    name: scoregate
    job_variables:
      env:
        DO_NOT_TRACK: "1"
        PREFECT_LOGGING_EXTRA_LOGGERS: scoregate
  suite: &suite
    suite: "{{ $SCOREGATE_SUITE }}"
    store: "{{ $SCOREGATE_STORE }}"
    dask: "{{ $SCOREGATE_DASK }}"

deployments:
  - name: nightly
    description: Evaluates the suite every night.
    entrypoint: scoregate.flows.evaluate.evaluate
    tags: [scoregate]
    parameters: *suite
    work_pool: *pool
    schedules:
      - cron: "0 2 * * *"
        timezone: UTC
    # Said outright, so that a deployment of release 1.0 loses its limit. Scheduled runs take turns through the store.
    concurrency_limit: null

  - name: on-demand
    description: Evaluates the suite when asked, with any of the flow's parameters.
    entrypoint: scoregate.flows.evaluate.evaluate
    tags: [scoregate]
    parameters: *suite
    work_pool: *pool

  - name: replay
    description: Computes a kept run again from its folder alone.
    entrypoint: scoregate.flows.replay.replay
    tags: [scoregate]
    parameters:
      dask: "{{ $SCOREGATE_DASK }}"
    work_pool: *pool
