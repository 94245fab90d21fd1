workloads:
  mailer:
    policy: {min: 0, max: 8, interval: 2s, rules: [{total: {metric: jobs, per_replica: 1}}]}
    metrics:
      jobs: {command: [redis-cli, eval, "return redis.call('llen', KEYS[1]) + redis.call('llen', KEYS[2])", "2", jobs, running]}
    target: {processes: {command: [./mailer]}}
