# `trimtabd crd` prints this, with a schema that is generated from the types that read an Autoscaler.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: autoscalers.trimtab.dev
spec:
  group: trimtab.dev
  names: {kind: Autoscaler, listKind: AutoscalerList, plural: autoscalers, singular: autoscaler}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Target, type: string, jsonPath: .status.target}
        - {name: Mode, type: string, jsonPath: .status.mode}
        - {name: Min, type: integer, jsonPath: .status.minReplicas}
        - {name: Max, type: integer, jsonPath: .status.maxReplicas}
        - {name: Current, type: integer, jsonPath: .status.currentReplicas}
        - {name: Ready, type: integer, jsonPath: .status.readyReplicas, priority: 1}
        - {name: Desired, type: integer, jsonPath: .status.desiredReplicas}
        - {name: Reason, type: string, jsonPath: .status.reason}
        - {name: Status, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Objective, type: string, jsonPath: .status.objective.stated}
        - {name: Achieved, type: string, jsonPath: .status.objective.achieved}
        - {name: Budget left, type: string, jsonPath: .status.objective.budgetLeft}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Updated, type: date, jsonPath: .status.lastUpdateTime, priority: 1}
        - {name: Hold, type: string, jsonPath: .status.hold, priority: 1}
        - {name: Alerts, type: string, jsonPath: .status.alerts, priority: 1}
        - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message', priority: 1}
      schema:
        openAPIV3Schema:
          description: "Scales one workload in its own namespace by a trimtab policy."
          properties:
            spec:
              description: "What to scale, and by what. The condition Accepted says whether trimtabd has taken it."
              properties:
                metrics:
                  additionalProperties:
                    maxProperties: 1
                    minProperties: 1
                    properties:
                      external:
                        description: "A metric of external.metrics.k8s.io. Its series are added up."
                        properties:
                          name: {"description":"The metric's name.","type":"string"}
                          rate: {"description":"Whether the metric is a counter, and the reading is its increase a second.","type":"boolean"}
                          selector:
                            description: "Picks series by their labels."
                            properties:
                              matchExpressions:
                                items:
                                  properties:
                                    key: {"type":"string"}
                                    operator: {"enum":["In","NotIn","Exists","DoesNotExist"],"type":"string"}
                                    values:
                                      items: {"type":"string"}
                                      type: "array"
                                  required: ["key","operator"]
                                  type: "object"
                                  x-kubernetes-preserve-unknown-fields: true
                                type: "array"
                              matchLabels:
                                additionalProperties: {"type":"string"}
                                type: "object"
                            type: "object"
                            x-kubernetes-preserve-unknown-fields: true
                        required: ["name"]
                        type: "object"
                        x-kubernetes-preserve-unknown-fields: true
                      prometheus:
                        description: "An instant query that gives one number."
                        properties:
                          query: {"description":"PromQL.","type":"string"}
                          rate: {"description":"Whether the query gives a counter, and the reading is its increase a second.","type":"boolean"}
                          server: {"description":"A name in the daemon's configuration. By default it is the only one, or the one called default.","type":"string"}
                        required: ["query"]
                        type: "object"
                        x-kubernetes-preserve-unknown-fields: true
                      resource:
                        description: "Each pod's use of CPU or memory, from metrics.k8s.io."
                        properties:
                          absolute: {"description":"Whether the reading is in cores or bytes. Otherwise it is a share of the request.","type":"boolean"}
                          container: {"description":"The one container to read. By default all are, with sidecars.","type":"string"}
                          name: {"enum":["cpu","memory"],"type":"string"}
                        required: ["name"]
                        type: "object"
                        x-kubernetes-preserve-unknown-fields: true
                      scrape:
                        description: "One number from each running pod of the target, in Prometheus text over plain HTTP."
                        properties:
                          above: {"description":"The series is a histogram, and the reading is the observations a second above this bound of a bucket.","format":"double","type":"number"}
                          combine: {"description":"How a pod's series make one number: sum, the default, mean or max.","enum":["sum","mean","max",null],"type":"string"}
                          path: {"description":"A path that ends in metrics or prometheus. By default it is /metrics.","type":"string"}
                          port: {"description":"The name or the number of a port that the pod declares.","x-kubernetes-int-or-string":true}
                          rate: {"description":"Whether the series are counters, and the reading is their increase a second.","type":"boolean"}
                          series: {"description":"A selector as in PromQL.","type":"string"}
                        required: ["port","series"]
                        type: "object"
                        x-kubernetes-preserve-unknown-fields: true
                    type: "object"
                    x-kubernetes-preserve-unknown-fields: true
                  description: "One source for each metric that the policy reads, by the metric's name."
                  maxProperties: 96
                  type: "object"
                mode: {"description":"Either act, the default, or shadow, which decides for a modelled fleet and changes nothing.","enum":["act","shadow"],"type":"string"}
                objective:
                  description: "The share of requests that must succeed within a time. It adds an slo rule to the policy."
                  properties:
                    latency: {"description":"A duration such as 250ms.","type":"string"}
                    target: {"description":"A share such as 99% or 0.99.","x-kubernetes-preserve-unknown-fields":true}
                  required: ["latency","target"]
                  type: "object"
                  x-kubernetes-preserve-unknown-fields: true
                policy:
                  description: "A native policy."
                  properties:
                    admit:
                      properties:
                        concurrency: {"description":"Requests that one ready replica may have in flight while capacity is short.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                      type: "object"
                      x-kubernetes-preserve-unknown-fields: true
                    adopt_startup: {"description":"Use the measured start-up time in place of `startup`, once there is one.","type":"boolean"}
                    averaged: {"description":"How long a time a reading without a window is an average over.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                    aws:
                      properties:
                        service: {"description":"Follow EC2 Auto Scaling or Application Auto Scaling in choosing among rules, in waiting and at zero.","enum":["ec2","application"],"type":"string"}
                      type: "object"
                      x-kubernetes-preserve-unknown-fields: true
                    down:
                      properties:
                        cooldown: {"description":"The least time from one shrinking to the next.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                        limits:
                          description: "The rate limits on shrinking."
                          items:
                            properties:
                              per: {"description":"A limit's period.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              percent: {"description":"A limit's allowance in percent of the count at the start of its period.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                              replicas: {"description":"A limit's allowance in replicas.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                            type: "object"
                            x-kubernetes-preserve-unknown-fields: true
                          type: "array"
                        select: {"description":"Which limit on shrinking applies: `strictest` (default), `loosest`, or `disabled` for no shrinking at all.","enum":["strictest","loosest","disabled"],"type":"string"}
                        tolerance: {"description":"How far the need may fall below the count before the fleet shrinks, as a share.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                        window: {"description":"Shrink only to the highest proposal within this time.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                      type: "object"
                      x-kubernetes-preserve-unknown-fields: true
                    fallback:
                      properties:
                        after: {"description":"The fallback applies once the signal has been missing for this long.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                        failures: {"description":"The fallback applies after more than this many failed reads in a row.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                        mode: {"description":"`static` (default), the `current` count, the current count but `at_least` or `at_most` that, or `give_up`.","enum":["static","current","at_least","at_most","give_up"],"type":"string"}
                        replicas: {"description":"The count that a dead signal proposes.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                      type: "object"
                      x-kubernetes-preserve-unknown-fields: true
                    history: {"description":"With `rewatch` (default), only watched time uses up the down window, and a gap of over ten intervals starts it again.","enum":["rewatch","expire"],"type":"string"}
                    idle:
                      properties:
                        after: {"description":"How long there must be no work before the workload idles.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                        replicas: {"description":"The count while there is no work, below `min`.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                        wake_budget: {"description":"How long waking from zero may take before an alert.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                      type: "object"
                      x-kubernetes-preserve-unknown-fields: true
                    interval: {"description":"How often the host expects to call.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                    keda:
                      properties:
                        force_activation: {"description":"Be active whatever the triggers read.","type":"boolean"}
                        initial_cooldown: {"description":"How long a workload that has never been active keeps its replicas.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                        paused: {"description":"Keep the current count.","type":"boolean"}
                        paused_replicas: {"description":"Go to this count and keep it.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                        paused_scale_in: {"description":"Never go to the idle level.","type":"boolean"}
                        paused_scale_out: {"description":"Never leave the idle level.","type":"boolean"}
                        polling: {"description":"Follow KEDA, which polls this often, in going to the idle level and leaving it.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                        sync: {"description":"How often KEDA's HPA acts.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                      type: "object"
                      x-kubernetes-preserve-unknown-fields: true
                    kubernetes:
                      properties:
                        behavior: {"description":"False for an HPA without `behavior`, which doubles at most and may grow towards an old proposal.","type":"boolean"}
                        cpu_initialization: {"description":"Kubernetes' CPU initialization period.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                        readiness_delay: {"description":"Kubernetes' initial readiness delay.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                        scaled_to_zero: {"description":"True if the HPA's status has the condition `ScaledToZero`, so that a zero at the start is no pause.","type":"boolean"}
                        version: {"description":"Follow this release of Kubernetes in bounds, windows, limits, zero and conditions.","x-kubernetes-preserve-unknown-fields":true}
                      type: "object"
                      x-kubernetes-preserve-unknown-fields: true
                    lag: {"description":"How old a reading without a time is taken to be.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                    max: {"description":"The most replicas.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                    max_age: {"description":"A reading older than this is stale.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                    min: {"description":"The fewest replicas while there is work.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                    name: {"description":"A name for the policy.","x-kubernetes-preserve-unknown-fields":true}
                    pausable: {"description":"Whether a zero that the controller did not ask for is a person's pause.","type":"boolean"}
                    rules:
                      items:
                        maxProperties: 1
                        minProperties: 1
                        properties:
                          auto:
                            description: "Begins a rule that learns the fewest replicas that keep within a loss budget."
                            properties:
                              averaged: {"description":"How long a time a reading without a window is an average over.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              backlog: {"description":"The metric for work that is waiting.","x-kubernetes-preserve-unknown-fields":true}
                              capacity: {"description":"The work that one replica serves in a second.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                              fallback:
                                properties:
                                  after: {"description":"The fallback applies once the signal has been missing for this long.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                                  failures: {"description":"The fallback applies after more than this many failed reads in a row.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                                  mode: {"description":"`static` (default), the `current` count, the current count but `at_least` or `at_most` that, or `give_up`.","enum":["static","current","at_least","at_most","give_up"],"type":"string"}
                                  replicas: {"description":"The count that a dead signal proposes.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                                type: "object"
                                x-kubernetes-preserve-unknown-fields: true
                              lag: {"description":"How old a reading without a time is taken to be.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              loss: {"description":"The share of work that may be lost.","maximum":1,"minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                              max_age: {"description":"A reading older than this is stale.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              max_wait: {"description":"How long work may wait before it counts as lost.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              only: {"description":"`up`: the rule proposes only to grow, and its absence does not block shrinking.","enum":["up"],"type":"string"}
                              rate: {"description":"The metric for arrivals a second, shed ones included.","x-kubernetes-preserve-unknown-fields":true}
                              served: {"description":"The metric for work finished a second.","x-kubernetes-preserve-unknown-fields":true}
                            type: "object"
                            x-kubernetes-preserve-unknown-fields: true
                          aws_schedule:
                            description: "Begins a rule that holds a group's AWS scheduled actions."
                            properties:
                              actions:
                                description: "The scheduled actions."
                                items:
                                  properties:
                                    cron: {"description":"When an action fires: cron fields in the service's dialect, or one local time.","x-kubernetes-preserve-unknown-fields":true}
                                    desired: {"description":"The count that an action sets.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                                    end: {"description":"The UTC time after which an action no longer fires.","x-kubernetes-preserve-unknown-fields":true}
                                    every: {"description":"The time between firings, from `start` or else from the first step.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                                    max: {"description":"The most replicas while the window is open.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                                    min: {"description":"The fewest replicas while the window is open.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                                    start: {"description":"The UTC time of an action's first firing, such as `2026-11-27 08:00`.","x-kubernetes-preserve-unknown-fields":true}
                                    zone: {"description":"The time zone, as a POSIX rule such as `CET-1CEST,M3.5.0,M10.5.0/3`.","x-kubernetes-preserve-unknown-fields":true}
                                  type: "object"
                                  x-kubernetes-preserve-unknown-fields: true
                                type: "array"
                            type: "object"
                            x-kubernetes-preserve-unknown-fields: true
                          aws_step:
                            description: "Begins a rule that is an AWS simple or step scaling policy, with its alarm."
                            properties:
                              adjustment: {"description":"What a step's `by` is: a `change` in replicas (default), an `exact` count, or a `percent` change.","enum":["change","exact","percent"],"type":"string"}
                              aggregation: {"description":"How the alarm's datapoints become the number that picks a step: `average` (default), `minimum` or `maximum`.","enum":["average","minimum","maximum"],"type":"string"}
                              comparison: {"description":"A datapoint breaches when it is `above`, `at_least`, `below` or `at_most` the threshold.","enum":["above","at_least","below","at_most"],"type":"string"}
                              cooldown: {"description":"The policy's cooldown, except in EC2's step scaling and target tracking, which use `warmup`.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              datapoints: {"description":"The alarm's `DatapointsToAlarm`.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                              lag: {"description":"How old a reading without a time is taken to be.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              max_age: {"description":"A reading older than this is stale.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              metric: {"description":"The metric that the rule reads.","x-kubernetes-preserve-unknown-fields":true}
                              min_magnitude: {"description":"The fewest replicas that a percentage moves.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                              missing: {"description":"What a gap counts as: `missing` (default), `ignore`, `breaching` or `not_breaching`.","enum":["missing","ignore","breaching","not_breaching"],"type":"string"}
                              period: {"description":"The time that one datapoint covers.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              periods: {"description":"The alarm's `EvaluationPeriods`.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                              simple: {"description":"Whether the policy is EC2's simple scaling, which has one step without bounds.","type":"boolean"}
                              statistic: {"description":"How a period's readings become a datapoint: `average` (default), `minimum`, `maximum` or `sum`.","enum":["average","minimum","maximum","sum"],"type":"string"}
                              steps:
                                description: "The policy's steps."
                                items:
                                  properties:
                                    by: {"description":"A step's adjustment.","pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                                    lower: {"description":"Where a step begins, as an offset from the threshold.","pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                                    upper: {"description":"Where a step ends, as an offset from the threshold.","pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                                  type: "object"
                                  x-kubernetes-preserve-unknown-fields: true
                                type: "array"
                              threshold: {"description":"The alarm's threshold.","pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                              warmup: {"description":"For how long a newly ready replica's readings are left out.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              when: {"description":"The alarm's state that invokes the policy: `alarm` (default), `ok` or `insufficient_data`.","enum":["alarm","ok","insufficient_data"],"type":"string"}
                            type: "object"
                            x-kubernetes-preserve-unknown-fields: true
                          aws_tracking:
                            description: "Begins a rule that models an AWS target tracking policy."
                            properties:
                              cooldown: {"description":"The policy's cooldown, except in EC2's step scaling and target tracking, which use `warmup`.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              in_cooldown: {"description":"The cooldown after scaling in.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              lag: {"description":"How old a reading without a time is taken to be.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              max_age: {"description":"A reading older than this is stale.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              metric: {"description":"The metric that the rule reads.","x-kubernetes-preserve-unknown-fields":true}
                              period: {"description":"The time that one datapoint covers.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              scale_in: {"description":"Whether the policy may scale in.","type":"boolean"}
                              statistic: {"description":"How a period's readings become a datapoint: `average` (default), `minimum`, `maximum` or `sum`.","enum":["average","minimum","maximum","sum"],"type":"string"}
                              value: {"description":"The reading to hold each replica at.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                              warmup: {"description":"For how long a newly ready replica's readings are left out.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                            type: "object"
                            x-kubernetes-preserve-unknown-fields: true
                          concurrency:
                            description: "Begins a rule that sizes for the requests in flight: a `metric`, or a `rate` times a duration."
                            properties:
                              activation: {"description":"There is work when the reading is above this.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                              averaged: {"description":"How long a time a reading without a window is an average over.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              backlog: {"description":"The metric for work that is waiting.","x-kubernetes-preserve-unknown-fields":true}
                              cap: {"description":"The most requests in flight to provide for and to admit.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                              drain: {"description":"The time in which to clear the backlog.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              duration: {"description":"How long a request takes, where there is no `latency` or it is missing.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              fallback:
                                properties:
                                  after: {"description":"The fallback applies once the signal has been missing for this long.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                                  failures: {"description":"The fallback applies after more than this many failed reads in a row.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                                  mode: {"description":"`static` (default), the `current` count, the current count but `at_least` or `at_most` that, or `give_up`.","enum":["static","current","at_least","at_most","give_up"],"type":"string"}
                                  replicas: {"description":"The count that a dead signal proposes.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                                type: "object"
                                x-kubernetes-preserve-unknown-fields: true
                              lag: {"description":"How old a reading without a time is taken to be.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              latency: {"description":"The metric for the mean time that a request takes, in seconds, without its wait for a slot.","x-kubernetes-preserve-unknown-fields":true}
                              limit: {"description":"The reading at which one replica is full, for admission.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                              max_age: {"description":"A reading older than this is stale.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              metric: {"description":"The metric that the rule reads.","x-kubernetes-preserve-unknown-fields":true}
                              only: {"description":"`up`: the rule proposes only to grow, and its absence does not block shrinking.","enum":["up"],"type":"string"}
                              panic:
                                properties:
                                  threshold: {"description":"The rule panics when the short average needs this multiple of the ready replicas.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                                  window: {"description":"The shorter time that bursts are averaged over.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                                type: "object"
                                x-kubernetes-preserve-unknown-fields: true
                              per_replica: {"description":"How much of the reading one replica should take.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                              provisioned: {"description":"Keep replicas for this many requests in flight, whatever the load.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                              rate: {"description":"The metric for arrivals a second, shed ones included.","x-kubernetes-preserve-unknown-fields":true}
                              timeout: {"description":"The longest that a request can take.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              window: {"description":"The time that the load is averaged over.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                            type: "object"
                            x-kubernetes-preserve-unknown-fields: true
                          cron:
                            description: "Begins a rule that is KEDA's cron trigger."
                            properties:
                              from: {"description":"When the window opens: five cron fields, or one local time such as `2026-11-27 08:00`.","x-kubernetes-preserve-unknown-fields":true}
                              replicas: {"description":"The count that the trigger's metric asks for while its window is open.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                              until: {"description":"When the window closes, in the same form.","x-kubernetes-preserve-unknown-fields":true}
                              zone: {"description":"The time zone, as a POSIX rule such as `CET-1CEST,M3.5.0,M10.5.0/3`.","x-kubernetes-preserve-unknown-fields":true}
                            type: "object"
                            x-kubernetes-preserve-unknown-fields: true
                          forecast:
                            description: "Begins a rule that learns a fleet-wide metric by time of day and week, and has replicas ready for it."
                            properties:
                              activation: {"description":"There is work when the reading is above this.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                              averaged: {"description":"How long a time a reading without a window is an average over.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              buffer: {"description":"What the forecast is multiplied by.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                              fallback:
                                properties:
                                  after: {"description":"The fallback applies once the signal has been missing for this long.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                                  failures: {"description":"The fallback applies after more than this many failed reads in a row.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                                  mode: {"description":"`static` (default), the `current` count, the current count but `at_least` or `at_most` that, or `give_up`.","enum":["static","current","at_least","at_most","give_up"],"type":"string"}
                                  replicas: {"description":"The count that a dead signal proposes.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                                type: "object"
                                x-kubernetes-preserve-unknown-fields: true
                              lag: {"description":"How old a reading without a time is taken to be.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              lead: {"description":"How far ahead to provision.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              max_age: {"description":"A reading older than this is stale.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              max_buffer: {"description":"With `aws.service`, a forecast lifts the maximum for good, to its own count and this share more.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                              metric: {"description":"The metric that the rule reads.","x-kubernetes-preserve-unknown-fields":true}
                              min_confidence: {"description":"The confidence below which the rule asks for nothing.","maximum":1,"minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                              mode: {"description":"`scale` (default), or `forecast_only` to learn and report without changing the count.","enum":["scale","forecast_only"],"type":"string"}
                              per_replica: {"description":"How much of the reading one replica should take.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                              zone: {"description":"The time zone, as a POSIX rule such as `CET-1CEST,M3.5.0,M10.5.0/3`.","x-kubernetes-preserve-unknown-fields":true}
                            type: "object"
                            x-kubernetes-preserve-unknown-fields: true
                          hpa:
                            description: "Begins a rule that is one metric of a Kubernetes HPA."
                            properties:
                              activation: {"description":"There is work when the reading is above this.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                              average_milli: {"description":"The target's `averageValue`, in thousandths.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                              cpu: {"description":"Whether the resource is CPU, which leaves out warming pods.","type":"boolean"}
                              even: {"description":"Round a trigger's count up to a divisor of `partitions`.","type":"boolean"}
                              fallback:
                                properties:
                                  after: {"description":"The fallback applies once the signal has been missing for this long.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                                  failures: {"description":"The fallback applies after more than this many failed reads in a row.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                                  mode: {"description":"`static` (default), the `current` count, the current count but `at_least` or `at_most` that, or `give_up`.","enum":["static","current","at_least","at_most","give_up"],"type":"string"}
                                  replicas: {"description":"The count that a dead signal proposes.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                                type: "object"
                                x-kubernetes-preserve-unknown-fields: true
                              metric: {"description":"The metric that the rule reads.","x-kubernetes-preserve-unknown-fields":true}
                              only: {"description":"`up`: the rule proposes only to grow, and its absence does not block shrinking.","enum":["up"],"type":"string"}
                              partitions: {"description":"The partitions by which KEDA caps a trigger's metric.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                              source: {"description":"The metric's `type` in the manifest.","enum":["Resource","ContainerResource","Pods","Object","External"],"type":"string"}
                              utilization: {"description":"The target's `averageUtilization`, in percent.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                              value_milli: {"description":"The target's `value`, in thousandths.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                            type: "object"
                            x-kubernetes-preserve-unknown-fields: true
                          knative:
                            description: "Begins a rule that is the Knative Pod Autoscaler."
                            properties:
                              activation_scale: {"description":"The fewest replicas while there is any traffic.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                              average: {"description":"How the windows are averaged: `linear` (default) or `weighted`.","enum":["linear","weighted"],"type":"string"}
                              burst_capacity: {"description":"The burst that should fit without the activator, or -1 to keep it in the path.","pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                              down_rate: {"description":"The most to divide the ready replicas by.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                              grace: {"description":"How long the activator must have been in the path before the last pod goes.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              initial_scale: {"description":"The fewest replicas until that many have once been ready.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                              limit: {"description":"The reading at which one replica is full, for admission.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                              metric: {"description":"The metric that the rule reads.","x-kubernetes-preserve-unknown-fields":true}
                              panic:
                                properties:
                                  threshold: {"description":"The rule panics when the short average needs this multiple of the ready replicas.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                                  window: {"description":"The shorter time that bursts are averaged over.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                                type: "object"
                                x-kubernetes-preserve-unknown-fields: true
                              per_replica: {"description":"How much of the reading one replica should take.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                              progress_deadline: {"description":"How long a revision may take to start.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              retention: {"description":"How long the last pod stays once the revision is inactive.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              up_rate: {"description":"The largest multiple of the ready replicas to ask for.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                              window: {"description":"The time that the load is averaged over.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                            type: "object"
                            x-kubernetes-preserve-unknown-fields: true
                          queue:
                            description: "Begins a rule that serves arrivals and drains a backlog."
                            properties:
                              activation: {"description":"There is work when the reading is above this.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                              averaged: {"description":"How long a time a reading without a window is an average over.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              backlog: {"description":"The metric for work that is waiting.","x-kubernetes-preserve-unknown-fields":true}
                              capacity: {"description":"The work that one replica serves in a second.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                              drain: {"description":"The time in which to clear the backlog.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              fallback:
                                properties:
                                  after: {"description":"The fallback applies once the signal has been missing for this long.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                                  failures: {"description":"The fallback applies after more than this many failed reads in a row.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                                  mode: {"description":"`static` (default), the `current` count, the current count but `at_least` or `at_most` that, or `give_up`.","enum":["static","current","at_least","at_most","give_up"],"type":"string"}
                                  replicas: {"description":"The count that a dead signal proposes.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                                type: "object"
                                x-kubernetes-preserve-unknown-fields: true
                              futile: {"description":"What growth that does not raise throughput leads to: `stop` (default) or only an `alert`.","enum":["stop","alert"],"type":"string"}
                              lag: {"description":"How old a reading without a time is taken to be.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              max_age: {"description":"A reading older than this is stale.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              only: {"description":"`up`: the rule proposes only to grow, and its absence does not block shrinking.","enum":["up"],"type":"string"}
                              rate: {"description":"The metric for arrivals a second, shed ones included.","x-kubernetes-preserve-unknown-fields":true}
                              served: {"description":"The metric for work finished a second.","x-kubernetes-preserve-unknown-fields":true}
                            type: "object"
                            x-kubernetes-preserve-unknown-fields: true
                          schedule:
                            description: "Begins a rule that sets a floor, a cap or both during a window of calendar time."
                            properties:
                              from: {"description":"When the window opens: five cron fields, or one local time such as `2026-11-27 08:00`.","x-kubernetes-preserve-unknown-fields":true}
                              max: {"description":"The most replicas while the window is open.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                              min: {"description":"The fewest replicas while the window is open.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                              multiple: {"description":"The fewest replicas while the window is open, as a multiple of the count when it opened.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                              until: {"description":"When the window closes, in the same form.","x-kubernetes-preserve-unknown-fields":true}
                              zone: {"description":"The time zone, as a POSIX rule such as `CET-1CEST,M3.5.0,M10.5.0/3`.","x-kubernetes-preserve-unknown-fields":true}
                            type: "object"
                            x-kubernetes-preserve-unknown-fields: true
                          slo:
                            description: "Begins a rule that keeps slow requests within a budget, and learns what a replica can serve."
                            properties:
                              averaged: {"description":"How long a time a reading without a window is an average over.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              budget: {"description":"The share of requests that may be slow.","maximum":1,"minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                              fallback:
                                properties:
                                  after: {"description":"The fallback applies once the signal has been missing for this long.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                                  failures: {"description":"The fallback applies after more than this many failed reads in a row.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                                  mode: {"description":"`static` (default), the `current` count, the current count but `at_least` or `at_most` that, or `give_up`.","enum":["static","current","at_least","at_most","give_up"],"type":"string"}
                                  replicas: {"description":"The count that a dead signal proposes.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                                type: "object"
                                x-kubernetes-preserve-unknown-fields: true
                              in_flight: {"description":"The metric for the whole fleet's requests in flight, waiting ones included.","x-kubernetes-preserve-unknown-fields":true}
                              lag: {"description":"How old a reading without a time is taken to be.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              max_age: {"description":"A reading older than this is stale.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              only: {"description":"`up`: the rule proposes only to grow, and its absence does not block shrinking.","enum":["up"],"type":"string"}
                              rate: {"description":"The metric for arrivals a second, shed ones included.","x-kubernetes-preserve-unknown-fields":true}
                              served: {"description":"The metric for work finished a second.","x-kubernetes-preserve-unknown-fields":true}
                              slow: {"description":"The metric for requests a second that missed the objective, failed or were shed.","x-kubernetes-preserve-unknown-fields":true}
                              utilization: {"description":"The metric for a replica's mean utilization, such as of its CPU, as a share.","x-kubernetes-preserve-unknown-fields":true}
                            type: "object"
                            x-kubernetes-preserve-unknown-fields: true
                          step:
                            description: "Begins a rule that adjusts the count when a metric enters a band."
                            properties:
                              across: {"description":"How one number for each replica becomes one: `mean` (default), `max`, `min`, `sum` or a percentile like `p95`.","x-kubernetes-preserve-unknown-fields":true}
                              activation: {"description":"There is work when the reading is above this.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                              averaged: {"description":"How long a time a reading without a window is an average over.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              down:
                                properties:
                                  bands:
                                    description: "The bands that shrink the fleet."
                                    items:
                                      properties:
                                        above: {"description":"A band's lower end.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                                        below: {"description":"A band's upper end.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                                        exactly: {"description":"The count that a band grows or shrinks the fleet to.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                                        percent: {"description":"The percentage of the fleet that a band adds or removes.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                                        replicas: {"description":"The replicas that a band adds or removes.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                                      type: "object"
                                      x-kubernetes-preserve-unknown-fields: true
                                    type: "array"
                                  confirm: {"description":"How many of the latest readings must be below the threshold for shrinking.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                                  of: {"description":"Among how many readings, up to 32.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                                type: "object"
                                x-kubernetes-preserve-unknown-fields: true
                              fallback:
                                properties:
                                  after: {"description":"The fallback applies once the signal has been missing for this long.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                                  failures: {"description":"The fallback applies after more than this many failed reads in a row.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                                  mode: {"description":"`static` (default), the `current` count, the current count but `at_least` or `at_most` that, or `give_up`.","enum":["static","current","at_least","at_most","give_up"],"type":"string"}
                                  replicas: {"description":"The count that a dead signal proposes.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                                type: "object"
                                x-kubernetes-preserve-unknown-fields: true
                              lag: {"description":"How old a reading without a time is taken to be.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              max_age: {"description":"A reading older than this is stale.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              metric: {"description":"The metric that the rule reads.","x-kubernetes-preserve-unknown-fields":true}
                              only: {"description":"`up`: the rule proposes only to grow, and its absence does not block shrinking.","enum":["up"],"type":"string"}
                              up:
                                properties:
                                  bands:
                                    description: "The bands that grow the fleet."
                                    items:
                                      properties:
                                        above: {"description":"A band's lower end.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                                        below: {"description":"A band's upper end.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                                        exactly: {"description":"The count that a band grows or shrinks the fleet to.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                                        percent: {"description":"The percentage of the fleet that a band adds or removes.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                                        replicas: {"description":"The replicas that a band adds or removes.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                                      type: "object"
                                      x-kubernetes-preserve-unknown-fields: true
                                    type: "array"
                                  confirm: {"description":"How many of the latest readings must be above the threshold for growing.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                                  of: {"description":"Among how many readings, up to 32.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                                type: "object"
                                x-kubernetes-preserve-unknown-fields: true
                              warmup: {"description":"For how long a newly ready replica's readings are left out.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                            type: "object"
                            x-kubernetes-preserve-unknown-fields: true
                          target:
                            description: "Begins a rule that holds a per-replica metric at a value."
                            properties:
                              across: {"description":"How one number for each replica becomes one: `mean` (default), `max`, `min`, `sum` or a percentile like `p95`.","x-kubernetes-preserve-unknown-fields":true}
                              activation: {"description":"There is work when the reading is above this.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                              averaged: {"description":"How long a time a reading without a window is an average over.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              fallback:
                                properties:
                                  after: {"description":"The fallback applies once the signal has been missing for this long.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                                  failures: {"description":"The fallback applies after more than this many failed reads in a row.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                                  mode: {"description":"`static` (default), the `current` count, the current count but `at_least` or `at_most` that, or `give_up`.","enum":["static","current","at_least","at_most","give_up"],"type":"string"}
                                  replicas: {"description":"The count that a dead signal proposes.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                                type: "object"
                                x-kubernetes-preserve-unknown-fields: true
                              gain: {"description":"The share of the distance to the need that one reading moves the count.","maximum":1,"minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                              lag: {"description":"How old a reading without a time is taken to be.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              limit: {"description":"The reading at which one replica is full, for admission.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                              max_age: {"description":"A reading older than this is stale.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              max_factor: {"description":"The largest multiple of the fleet that one reading may ask for.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                              metric: {"description":"The metric that the rule reads.","x-kubernetes-preserve-unknown-fields":true}
                              only: {"description":"`up`: the rule proposes only to grow, and its absence does not block shrinking.","enum":["up"],"type":"string"}
                              value: {"description":"The reading to hold each replica at.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                              warmup: {"description":"For how long a newly ready replica's readings are left out.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                            type: "object"
                            x-kubernetes-preserve-unknown-fields: true
                          total:
                            description: "Begins a rule that divides a fleet-wide metric among replicas."
                            properties:
                              activation: {"description":"There is work when the reading is above this.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                              averaged: {"description":"How long a time a reading without a window is an average over.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              fallback:
                                properties:
                                  after: {"description":"The fallback applies once the signal has been missing for this long.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                                  failures: {"description":"The fallback applies after more than this many failed reads in a row.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                                  mode: {"description":"`static` (default), the `current` count, the current count but `at_least` or `at_most` that, or `give_up`.","enum":["static","current","at_least","at_most","give_up"],"type":"string"}
                                  replicas: {"description":"The count that a dead signal proposes.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                                type: "object"
                                x-kubernetes-preserve-unknown-fields: true
                              lag: {"description":"How old a reading without a time is taken to be.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              limit: {"description":"The reading at which one replica is full, for admission.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                              max_age: {"description":"A reading older than this is stale.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              metric: {"description":"The metric that the rule reads.","x-kubernetes-preserve-unknown-fields":true}
                              only: {"description":"`up`: the rule proposes only to grow, and its absence does not block shrinking.","enum":["up"],"type":"string"}
                              per_replica: {"description":"How much of the reading one replica should take.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                            type: "object"
                            x-kubernetes-preserve-unknown-fields: true
                        type: "object"
                        x-kubernetes-preserve-unknown-fields: true
                      type: "array"
                    startup: {"description":"The time from requesting a replica until it serves.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                    up:
                      properties:
                        cooldown: {"description":"The least time from one growth to the next.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                        limits:
                          description: "The rate limits on growing."
                          items:
                            properties:
                              per: {"description":"A limit's period.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                              percent: {"description":"A limit's allowance in percent of the count at the start of its period.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                              replicas: {"description":"A limit's allowance in replicas.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                            type: "object"
                            x-kubernetes-preserve-unknown-fields: true
                          type: "array"
                        select: {"description":"Which limit on growing applies: `strictest` (default), `loosest`, or `disabled` for no growth at all.","enum":["strictest","loosest","disabled"],"type":"string"}
                        tolerance: {"description":"How far the need may exceed the count before the fleet grows, as a share.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-preserve-unknown-fields":true}
                        window: {"description":"Grow only to the lowest proposal within this time.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                      type: "object"
                      x-kubernetes-preserve-unknown-fields: true
                    warm_pool:
                      properties:
                        min: {"description":"The fewest prepared replicas to keep beside the fleet.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                        prepared: {"description":"The fleet and the warm pool together number at least this.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9][0-9_.eE+-]*\\s*[%xX×]?\\s*$","x-kubernetes-int-or-string":true}
                      type: "object"
                      x-kubernetes-preserve-unknown-fields: true
                    warmup: {"description":"For how long a newly ready replica's readings are left out.","minimum":0,"pattern":"^\\s*[-+]?\\.?[0-9]","x-kubernetes-preserve-unknown-fields":true}
                  required: ["max"]
                  type: "object"
                  x-kubernetes-preserve-unknown-fields: true
                scaleTargetRef:
                  description: "An object with a scale subresource, in the Autoscaler's namespace."
                  properties:
                    apiVersion: {"description":"Such as apps/v1.","type":"string"}
                    kind: {"description":"Such as Deployment.","type":"string"}
                    name: {"description":"The object's name.","type":"string"}
                  required: ["apiVersion","kind","name"]
                  type: "object"
                  x-kubernetes-preserve-unknown-fields: true
                traffic:
                  description: "Where requests are counted. It gives the metrics rate, in_flight and, with an objective, slow and served."
                  maxProperties: 1
                  minProperties: 1
                  properties:
                    prometheus:
                      description: "By queries that the daemon writes, for the target's own series."
                      properties:
                        convention: {"description":"Whose metrics these are: istio, linkerd, ingress-nginx, envoy, traefik, caddy, opentelemetry, micrometer, grpc or vllm.","type":"string"}
                        failed:
                          additionalProperties: {"type":"string"}
                          description: "A pattern for each label. A request that matches any has failed. This replaces the usual ones."
                          type: "object"
                        from_proxy: {"description":"Whether a proxy keeps the histogram, and goes on counting requests while there are no replicas.","type":"boolean"}
                        histogram: {"description":"In place of a convention, the selector of a histogram of the requests' durations, classic or native.","type":"string"}
                        ignore:
                          additionalProperties: {"type":"string"}
                          description: "A pattern for each label. A request that matches any is left out, as health checks and streams are."
                          type: "object"
                        in_flight: {"description":"The name of a gauge of the requests in flight, which has the histogram's labels.","type":"string"}
                        labels:
                          additionalProperties: {"x-kubernetes-preserve-unknown-fields":true}
                          description: "The value, or the values, that each of these labels must have. They replace those that come from the target."
                          type: "object"
                        server: {"description":"A name in the daemon's configuration. By default it is the only one, or the one called default.","type":"string"}
                        unit: {"description":"The histogram's unit, if its name does not say.","enum":["s","ms","us",null],"type":"string"}
                      type: "object"
                      x-kubernetes-preserve-unknown-fields: true
                    scrape:
                      description: "From each running pod of the target, in Prometheus text over plain HTTP."
                      properties:
                        convention: {"description":"Whose metrics these are: istio, linkerd, ingress-nginx, envoy, traefik, caddy, opentelemetry, micrometer, grpc or vllm.","type":"string"}
                        failed:
                          additionalProperties: {"type":"string"}
                          description: "A pattern for each label. A request that matches any has failed. This replaces the usual ones."
                          type: "object"
                        from_proxy: {"description":"Whether a proxy keeps the histogram, and goes on counting requests while there are no replicas.","type":"boolean"}
                        histogram: {"description":"In place of a convention, the selector of a histogram of the requests' durations, classic or native.","type":"string"}
                        ignore:
                          additionalProperties: {"type":"string"}
                          description: "A pattern for each label. A request that matches any is left out, as health checks and streams are."
                          type: "object"
                        in_flight: {"description":"The name of a gauge of the requests in flight, which has the histogram's labels.","type":"string"}
                        labels:
                          additionalProperties: {"x-kubernetes-preserve-unknown-fields":true}
                          description: "The value, or the values, that each of these labels must have. They replace those that come from the target."
                          type: "object"
                        path: {"description":"A path that ends in metrics or prometheus. By default it is /metrics.","type":"string"}
                        port: {"description":"The name or the number of a port that the pod declares.","x-kubernetes-int-or-string":true}
                        unit: {"description":"The histogram's unit, if its name does not say.","enum":["s","ms","us",null],"type":"string"}
                      required: ["port"]
                      type: "object"
                      x-kubernetes-preserve-unknown-fields: true
                  type: "object"
                  x-kubernetes-preserve-unknown-fields: true
              required: ["scaleTargetRef","policy"]
              type: "object"
              x-kubernetes-preserve-unknown-fields: true
            status:
              description: "The latest decision. It is written only when it changes."
              properties:
                alerts:
                  items: {"type":"string"}
                  type: "array"
                conditions:
                  description: "Accepted, Acting and Ready."
                  items:
                    properties:
                      lastTransitionTime: {"format":"date-time","type":"string"}
                      message: {"type":"string"}
                      observedGeneration: {"format":"int64","type":"integer"}
                      reason: {"type":"string"}
                      status: {"type":"string"}
                      type: {"type":"string"}
                    required: ["type","status"]
                    type: "object"
                  type: "array"
                  x-kubernetes-list-map-keys: ["type"]
                  x-kubernetes-list-type: "map"
                currentReplicas: {"description":"The count that the target requests.","minimum":0,"type":"integer"}
                desiredReplicas: {"description":"The count decided on. In shadow, it is what would run.","minimum":0,"type":"integer"}
                explanation: {"description":"Which rule asked for what, and what changed it.","type":"string"}
                hold: {"description":"The hold that is in force, from the annotation trimtab.dev/hold.","type":"string"}
                lastScaleTime: {"description":"When the Autoscaler last changed the count.","format":"date-time","type":"string"}
                lastUpdateTime: {"description":"When a leader last wrote this. While it decides, that is at least once in each snapshot_every.","format":"date-time","type":"string"}
                maxReplicas: {"minimum":0,"type":"integer"}
                minReplicas: {"minimum":0,"type":"integer"}
                mode: {"description":"The mode in effect. It is shadow while another controls the target.","enum":["act","shadow"],"type":"string"}
                objective:
                  description: "How the objective has been met over about the last week. In shadow, that is by the modelled fleet."
                  properties:
                    achieved: {"description":"The share of requests that succeeded in time.","type":"string"}
                    budgetLeft: {"description":"The share of the budget that is left. It is negative once that is overspent.","type":"string"}
                    note: {"description":"Says so if the histogram makes the objective stricter.","type":"string"}
                    stated: {"description":"Such as 99% under 250ms.","type":"string"}
                  type: "object"
                observedGeneration: {"format":"int64","type":"integer"}
                readyReplicas: {"description":"The target's pods that are ready.","minimum":0,"type":"integer"}
                reason: {"description":"The stage that settled the count.","type":"string"}
                saved:
                  description: "The last good spec, the snapshots and the recent past, from which a new leader goes on."
                  properties:
                    changes: {"description":"The last 50 changes with their explanations, as JSON in zlib's format. `trimtabd why` reads them.","format":"byte","type":"string"}
                    controller: {"description":"The controller's snapshot.","format":"byte","type":"string"}
                    history: {"description":"A day of counts and readings, for the page.","format":"byte","type":"string"}
                    shadow: {"description":"The modelled fleet's.","format":"byte","type":"string"}
                    spec: {"description":"The last good spec, as JSON.","type":"string"}
                  type: "object"
                shadow:
                  description: "What the modelled fleet and the real one have cost since the Autoscaler went into shadow."
                  properties:
                    changes: {"description":"How often the modelled count changed.","minimum":0,"type":"integer"}
                    mostReplicaSeconds: {"description":"What would have run if a replica bears no more than real ones have been seen to.","minimum":0,"type":"integer"}
                    realReplicaSeconds: {"description":"What ran.","minimum":0,"type":"integer"}
                    replicaSeconds: {"description":"What would have run.","minimum":0,"type":"integer"}
                    saturatedSeconds: {"description":"For how long the real fleet was full, and so hid some of the demand.","minimum":0,"type":"integer"}
                    seconds: {"description":"The time in shadow.","minimum":0,"type":"integer"}
                    unmodelled:
                      description: "The metrics that are read from the real fleet, though they depend on the count."
                      items: {"type":"string"}
                      type: "array"
                  type: "object"
                target: {"description":"The target's kind and name.","type":"string"}
              type: "object"
          required: ["spec"]
          type: "object"
