# promtool test rules deploy/prometheus/rules.test.yml
# In each test all is well for an hour, and then it is not.
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="dustcast", instance="a"}', values: 1x59 0x9}
    alert_rule_test:
      - {alertname: DustcastDown, eval_time: 59m}
      - alertname: DustcastDown
        eval_time: 63m
        exp_alerts:
          - exp_labels: {severity: page, job: dustcast, instance: a}
            exp_annotations:
              summary: "dustcast does not answer, so no alert does not mean clean air."
              runbook: docs/operators/monitoring.md#dustcastdown

  - interval: 1m
    input_series:
      - {series: 'up{job="dustcast", instance="a"}', values: 1x59 stale}
    alert_rule_test:
      - {alertname: DustcastDown, eval_time: 59m}
      - alertname: DustcastDown
        eval_time: 63m
        exp_alerts:
          - exp_labels: {severity: page, job: dustcast}
            exp_annotations:
              summary: "dustcast does not answer, so no alert does not mean clean air."
              runbook: docs/operators/monitoring.md#dustcastdown

  - interval: 1m
    input_series:
      - {series: 'dustcast_redis_up', values: 1x59 0x9}
    alert_rule_test:
      - {alertname: DustcastRedisDown, eval_time: 59m}
      - alertname: DustcastRedisDown
        eval_time: 63m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: "dustcast cannot reach Redis: it stores no readings and raises no alerts."
              runbook: docs/operators/monitoring.md#dustcastredisdown

  - interval: 1m
    input_series:
      - {series: 'dustcast_workers', values: 0 1x58 0x9}
    alert_rule_test:
      - {alertname: DustcastNoWorker, eval_time: 59m}
      - alertname: DustcastNoWorker
        eval_time: 64m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: "No worker is running: nothing is forecast, decided or delivered."
              runbook: docs/operators/monitoring.md#dustcastnoworker

  - interval: 1m
    input_series:
      - {series: 'dustcast_cycle_last_success_timestamp_seconds', values: 0x14 900x14 1800x14 2700x60}
    alert_rule_test:
      - {alertname: DustcastCycleOverdue, eval_time: 59m}
      - alertname: DustcastCycleOverdue
        eval_time: 82m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: "No cycle has succeeded for over half an hour."
              runbook: docs/operators/monitoring.md#dustcastcycleoverdue

  - interval: 1m
    input_series:
      - {series: 'dustcast_metrics_failed_parts', values: 0x59 1x20}
    alert_rule_test:
      - {alertname: DustcastMetricsIncomplete, eval_time: 59m}
      - alertname: DustcastMetricsIncomplete
        eval_time: 71m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: "Some metrics cannot be read, so the rules that use them are blind."
              runbook: docs/operators/monitoring.md#dustcastmetricsincomplete

  - interval: 1m
    input_series:
      - {series: 'dustcast_storage_up', values: 1x59 0x9}
    alert_rule_test:
      - {alertname: DustcastStorageDown, eval_time: 59m}
      - alertname: DustcastStorageDown
        eval_time: 66m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: "The stored files cannot be reached, so no cycle can run."
              runbook: docs/operators/monitoring.md#dustcaststoragedown

  - interval: 1m
    input_series:
      - {series: 'dustcast_damaged_files', values: 0x59 1x9}
    alert_rule_test:
      - {alertname: DustcastFilesDamaged, eval_time: 59m}
      - alertname: DustcastFilesDamaged
        eval_time: 66m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: "Stored files were found damaged; run dustcast check."
              runbook: docs/operators/monitoring.md#dustcastfilesdamaged

  - interval: 1m
    input_series:
      - {series: 'dustcast_damaged_records_total', values: 0x59 1x9}
    alert_rule_test:
      - {alertname: DustcastRecordsDamaged, eval_time: 59m}
      - alertname: DustcastRecordsDamaged
        eval_time: 66m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: "Damaged records were dropped from Redis."
              runbook: docs/operators/monitoring.md#dustcastrecordsdamaged

  - interval: 1m
    input_series:
      - {series: 'dustcast_retention_held', values: 0x59 1x9}
    alert_rule_test:
      - {alertname: DustcastClockLeapt, eval_time: 59m}
      - alertname: DustcastClockLeapt
        eval_time: 66m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: "The clock has leapt forward by days, so nothing expires for a week."
              runbook: docs/operators/monitoring.md#dustcastclockleapt

  - interval: 1m
    input_series:
      - {series: 'dustcast_settings_ok', values: 1x59 0x9}
    alert_rule_test:
      - {alertname: DustcastSettingsRefused, eval_time: 59m}
      - alertname: DustcastSettingsRefused
        eval_time: 66m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: "An edit of the configuration was refused, and would stop the next start."
              runbook: docs/operators/monitoring.md#dustcastsettingsrefused

  - interval: 1m
    input_series:
      - {series: 'dustcast_sites{kind="air", status="ok"}', values: 5x59 0x20}
      - {series: 'dustcast_sites{kind="traffic", status="ok"}', values: 5x80}
    alert_rule_test:
      - {alertname: DustcastNoReadings, eval_time: 59m}
      - alertname: DustcastNoReadings
        eval_time: 76m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: "No site is reporting on its air."
              runbook: docs/operators/monitoring.md#dustcastnoreadings

  - interval: 1m
    input_series:
      - {series: 'dustcast_sites{kind="air", status="ok", instance="a"}', values: 9x59 7x40}
      - {series: 'dustcast_sites{kind="air", status="ok", instance="b"}', values: 9x59 7x40}
      - {series: 'dustcast_sites{kind="air", status="stale", instance="a"}', values: 1x59 3x40}
    alert_rule_test:
      - {alertname: DustcastSitesStale, eval_time: 59m}
      - alertname: DustcastSitesStale
        eval_time: 91m
        exp_alerts:
          - exp_labels: {severity: ticket, kind: air}
            exp_annotations:
              summary: "Over a fifth of the air sites are silent."
              runbook: docs/operators/monitoring.md#dustcastsitesstale

  - interval: 1m
    input_series:
      - {series: 'dustcast_readings_accepted_total{kind="air"}', values: 0+100x59 5900x50}
      - {series: 'dustcast_readings_rejected_total{kind="air", cause="in_future"}', values: 0+1x59 100+100x50}
    alert_rule_test:
      - {alertname: DustcastReadingsRejected, eval_time: 59m}
      - alertname: DustcastReadingsRejected
        eval_time: 100m
        exp_alerts:
          - exp_labels: {severity: ticket, kind: air, cause: in_future}
            exp_annotations:
              summary: "Many air readings or values are rejected as in_future."
              runbook: docs/operators/monitoring.md#dustcastreadingsrejected

  - interval: 1m
    input_series:
      - {series: 'dustcast_hj212_packets_total{outcome="stored"}', values: 0+100x130}
      - {series: 'dustcast_hj212_packets_total{outcome="unknown_device"}', values: 0x59 1+1x70}
      - {series: 'dustcast_hj212_packets_total{outcome="bad_crc"}', values: 0+1x59 80+20x70}
      - {series: 'dustcast_hj212_closed_total{reason="error"}', values: 0x59 1+1x70}
      - {series: dustcast_hj212_connections, values: 50x59 95x70}
      - {series: dustcast_hj212_connection_limit, values: 100x130}
    alert_rule_test:
      - {alertname: DustcastMonitorsRefused, eval_time: 59m}
      - alertname: DustcastMonitorsRefused
        eval_time: 125m
        exp_alerts:
          - exp_labels: {severity: ticket, outcome: unknown_device}
            exp_annotations:
              summary: "HJ 212 packets keep being turned away (unknown_device)."
              runbook: docs/operators/monitoring.md#dustcastmonitorsrefused
      - {alertname: DustcastMonitorPacketsDamaged, eval_time: 59m}
      - alertname: DustcastMonitorPacketsDamaged
        eval_time: 125m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: "Over one HJ 212 packet in twenty is damaged."
              runbook: docs/operators/monitoring.md#dustcastmonitorpacketsdamaged
      - {alertname: DustcastMonitorConnectionsFull, eval_time: 59m}
      - alertname: DustcastMonitorConnectionsFull
        eval_time: 125m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: "The HJ 212 listener is near its limit on connections."
              runbook: docs/operators/monitoring.md#dustcastmonitorconnectionsfull
      - {alertname: DustcastMonitorConnectionsFailing, eval_time: 59m}
      - alertname: DustcastMonitorConnectionsFailing
        eval_time: 125m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: "HJ 212 connections end in an unexpected error, so readings may be lost."
              runbook: docs/operators/monitoring.md#dustcastmonitorconnectionsfailing

  - interval: 1m
    input_series:
      - {series: 'dustcast_ingest_seconds_bucket{le="1.0"}', values: 0+100x59 5900x30}
      - {series: 'dustcast_ingest_seconds_bucket{le="2.5"}', values: 0+100x90}
      - {series: 'dustcast_ingest_seconds_bucket{le="+Inf"}', values: 0+100x90}
    alert_rule_test:
      - {alertname: DustcastIngestSlow, eval_time: 59m}
      - alertname: DustcastIngestSlow
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: "One request in a hundred takes over a second to store."
              runbook: docs/operators/monitoring.md#dustcastingestslow

  - interval: 1m
    input_series:
      - {series: 'dustcast_backlog_ratio', values: 0.5x59 0.7x20}
    alert_rule_test:
      - {alertname: DustcastBacklogFilling, eval_time: 59m}
      - alertname: DustcastBacklogFilling
        eval_time: 71m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: "Readings are not being archived, and ingest will soon refuse more."
              runbook: docs/operators/monitoring.md#dustcastbacklogfilling

  - interval: 1m
    input_series:
      - {series: 'dustcast_redis_memory_ratio', values: 0.8x59 0.95x20}
    alert_rule_test:
      - {alertname: DustcastRedisFilling, eval_time: 59m}
      - alertname: DustcastRedisFilling
        eval_time: 71m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: "Redis is nearly at its memory limit."
              runbook: docs/operators/monitoring.md#dustcastredisfilling

  - interval: 1m
    input_series:
      - {series: 'dustcast_redis_unsafe{hazard="evicts_keys"}', values: _x60 1x9}
    alert_rule_test:
      - {alertname: DustcastRedisUnsafe, eval_time: 59m}
      - alertname: DustcastRedisUnsafe
        eval_time: 66m
        exp_alerts:
          - exp_labels: {severity: ticket, hazard: evicts_keys}
            exp_annotations:
              summary: "Redis could lose acknowledged readings: evicts_keys."
              runbook: docs/operators/monitoring.md#dustcastredisunsafe

  - interval: 1m
    input_series:
      - {series: 'dustcast_disk_free_bytes', values: 50x59 5x20}
      - {series: 'dustcast_disk_size_bytes', values: 100x80}
    alert_rule_test:
      - {alertname: DustcastDiskFilling, eval_time: 59m}
      - alertname: DustcastDiskFilling
        eval_time: 76m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: "The data folder's disk is over 90% full."
              runbook: docs/operators/monitoring.md#dustcastdiskfilling

  - interval: 1m
    input_series:
      - {series: 'dustcast_sites{kind="air", status="ok"}', values: 5x220}
      - {series: 'dustcast_forecasts_total{model="e-tsmixer"}', values: 0+1x59 59x160}
    alert_rule_test:
      - {alertname: DustcastNoForecasts, eval_time: 59m}
      - alertname: DustcastNoForecasts
        eval_time: 215m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: "Sites are reporting, but none is being forecast."
              runbook: docs/operators/monitoring.md#dustcastnoforecasts

  - interval: 1m
    input_series:
      - {series: 'dustcast_site_failures_total{stage="decide"}', values: 0x9 1x49 2x14 3x14}
    alert_rule_test:
      - {alertname: DustcastSiteFailing, eval_time: 59m}
      - alertname: DustcastSiteFailing
        eval_time: 85m
        exp_alerts:
          - exp_labels: {severity: page, stage: decide}
            exp_annotations:
              summary: "A site keeps failing at the decide stage, and gets no alerts."
              runbook: docs/operators/monitoring.md#dustcastsitefailing

  - interval: 1m
    input_series:
      - {series: 'dustcast_model_fallbacks_total', values: 0x9 1x49 2x14 3x14}
    alert_rule_test:
      - {alertname: DustcastModelFallback, eval_time: 59m}
      - alertname: DustcastModelFallback
        eval_time: 85m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: "The model keeps failing, and a simpler one is standing in."
              runbook: docs/operators/monitoring.md#dustcastmodelfallback

  - interval: 1m
    input_series:
      - {series: 'dustcast_training_failed{step_minutes="15"}', values: 0x59 1x20}
    alert_rule_test:
      - {alertname: DustcastTrainingFailed, eval_time: 59m}
      - alertname: DustcastTrainingFailed
        eval_time: 76m
        exp_alerts:
          - exp_labels: {severity: ticket, step_minutes: 15}
            exp_annotations:
              summary: "Training for 15-minute sites failed."
              runbook: docs/operators/monitoring.md#dustcasttrainingfailed

  - interval: 1m
    input_series:
      - {series: 'dustcast_reports_total{outcome="failed"}', values: 0x59 1x20}
      - {series: 'dustcast_reports_total{outcome="refused"}', values: 0+1x80}
    alert_rule_test:
      - {alertname: DustcastReportFailed, eval_time: 59m}
      - alertname: DustcastReportFailed
        eval_time: 62m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: "A report or replay that was asked for on the console broke off."
              runbook: docs/operators/monitoring.md#dustcastreportfailed

  - interval: 1m
    input_series:
      - {series: 'dustcast_live_skill{target="pm25", step_minutes="15"}', values: 0.1x59 -0.2x130}
      - {series: 'dustcast_live_cases{target="pm25", step_minutes="15"}', values: 900x190}
      - {series: 'dustcast_live_skill{target="pm10", step_minutes="15"}', values: -0.2x190}
      - {series: 'dustcast_live_cases{target="pm10", step_minutes="15"}', values: 40x190}
    alert_rule_test:
      - {alertname: DustcastSkillLow, eval_time: 59m}
      - alertname: DustcastSkillLow
        eval_time: 185m
        exp_alerts:
          - exp_labels: {severity: ticket, target: pm25, step_minutes: 15}
            exp_annotations:
              summary: "Forecasts of pm25 are worse than persistence at every lead."
              runbook: docs/operators/monitoring.md#dustcastskilllow

  - interval: 1m
    input_series:
      - {series: 'dustcast_outbox_oldest_seconds{webhook="depot"}', values: 600x59 960+60x9}
    alert_rule_test:
      - {alertname: DustcastDeliveryStuck, eval_time: 59m}
      - alertname: DustcastDeliveryStuck
        eval_time: 63m
        exp_alerts:
          - exp_labels: {severity: page, webhook: depot}
            exp_annotations:
              summary: "An alert has waited 15 minutes for depot."
              runbook: docs/operators/monitoring.md#dustcastdeliverystuck

  - interval: 1m
    input_series:
      - {series: 'dustcast_outbox_oldest_seconds', values: 0x59 960+60x9}
    alert_rule_test:
      - {alertname: DustcastDeliveryStuck, eval_time: 59m}
      - alertname: DustcastDeliveryStuck
        eval_time: 63m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: "An alert has waited 15 minutes for a worker."
              runbook: docs/operators/monitoring.md#dustcastdeliverystuck

  - interval: 1m
    input_series:
      - {series: 'dustcast_webhook_gone{webhook="depot"}', values: 0x59 1x9}
    alert_rule_test:
      - {alertname: DustcastWebhookGone, eval_time: 59m}
      - alertname: DustcastWebhookGone
        eval_time: 63m
        exp_alerts:
          - exp_labels: {severity: page, webhook: depot}
            exp_annotations:
              summary: "depot answered 410, and is sent nothing."
              runbook: docs/operators/monitoring.md#dustcastwebhookgone

  - interval: 1m
    input_series:
      - {series: dustcast_osrm_failing, values: 0x9 1x40}
    alert_rule_test:
      - {alertname: DustcastRoadTimesEstimated, eval_time: 30m}
      - alertname: DustcastRoadTimesEstimated
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: "The OSRM server is failing, so driving times are estimated."
              runbook: docs/operators/monitoring.md#dustcastroadtimesestimated

  - interval: 1m
    input_series:
      - {series: 'dustcast_deliveries_total{webhook="depot", outcome="failed"}', values: 0x59 2x9}
      - {series: 'dustcast_deliveries_total{webhook="depot", outcome="retried"}', values: 0+1x69}
    alert_rule_test:
      - {alertname: DustcastDeliveriesFailed, eval_time: 59m}
      - alertname: DustcastDeliveriesFailed
        eval_time: 63m
        exp_alerts:
          - exp_labels: {severity: page, webhook: depot}
            exp_annotations:
              summary: "Messages for depot were given up."
              runbook: docs/operators/monitoring.md#dustcastdeliveriesfailed

  - interval: 1m
    input_series:
      - {series: 'dustcast_task_failing{task="delivery"}', values: _x30 1 stale _x28 1x9}
    alert_rule_test:
      - {alertname: DustcastTaskFailing, eval_time: 36m}
      - alertname: DustcastTaskFailing
        eval_time: 66m
        exp_alerts:
          - exp_labels: {severity: page, task: delivery}
            exp_annotations:
              summary: "A task keeps failing: delivery."
              runbook: docs/operators/monitoring.md#dustcasttaskfailing

  - interval: 1m
    input_series:
      - {series: dustcast_weather_provider_up, values: 0x59 1x9 0x130}
      - {series: 'dustcast_weather_sites{status="current"}', values: 9x200}
      - {series: 'dustcast_weather_sites{status="lapsed"}', values: 0x59 3x59 0x80}
      - {series: dustcast_weather_read_failures_total, values: 0x149 1+1x50}
    alert_rule_test:
      - {alertname: DustcastWeatherProviderDown, eval_time: 180m}
      - alertname: DustcastWeatherProviderDown
        eval_time: 195m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: "No weather forecast has been fetched for two hours."
              runbook: docs/operators/monitoring.md#dustcastweatherproviderdown
      - {alertname: DustcastWeatherMissing, eval_time: 59m}
      - {alertname: DustcastWeatherMissing, eval_time: 140m}
      - alertname: DustcastWeatherMissing
        eval_time: 95m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: "Sites that had a weather forecast are going without one."
              runbook: docs/operators/monitoring.md#dustcastweathermissing
      - alertname: DustcastWeatherMissing
        eval_time: 190m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: "Sites that had a weather forecast are going without one."
              runbook: docs/operators/monitoring.md#dustcastweathermissing

  - interval: 1m
    input_series:
      - {series: 'dustcast_mqtt_connected{instance="a"}', values: 1x59 0x9}
      - {series: 'dustcast_mqtt_connected{instance="b"}', values: 0x69}
    alert_rule_test:
      - {alertname: DustcastMqttUnsubscribed, eval_time: 59m}
      - alertname: DustcastMqttUnsubscribed
        eval_time: 66m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: "No process is subscribed to all of the MQTT topics."
              runbook: docs/operators/monitoring.md#dustcastmqttunsubscribed

  - name: the fleet falls behind
    interval: 1m
    input_series:
      - {series: dustcast_routes_failed, values: 0x59 1x140}
      - {series: 'dustcast_passes{state="no_truck"}', values: 0x59 2x140}
      - {series: 'dustcast_passes{state="late"}', values: 0x59 1x140}
      - {series: 'dustcast_passes{state="unconfirmed"}', values: 4x59 9x140}
      - {series: 'dustcast_passes{state="done"}', values: 2x200}
    alert_rule_test:
      - {alertname: DustcastRoutesFailing, eval_time: 62m}
      - alertname: DustcastRoutesFailing
        eval_time: 190m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: "The routes cannot be planned, so new passes get no truck."
              runbook: docs/operators/monitoring.md#dustcastroutesfailing
      - {alertname: DustcastPassesWithoutTruck, eval_time: 62m}
      - alertname: DustcastPassesWithoutTruck
        eval_time: 190m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: "Passes have been going without a truck for two hours."
              runbook: docs/operators/monitoring.md#dustcastpasseswithouttruck
      - {alertname: DustcastTruckLate, eval_time: 62m}
      - alertname: DustcastTruckLate
        eval_time: 190m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: "A truck has been running late for half an hour."
              runbook: docs/operators/monitoring.md#dustcasttrucklate
      - {alertname: DustcastPassesUnconfirmed, eval_time: 62m}
      - alertname: DustcastPassesUnconfirmed
        eval_time: 190m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: "Most of the last day's passes have no evidence."
              runbook: docs/operators/monitoring.md#dustcastpassesunconfirmed
