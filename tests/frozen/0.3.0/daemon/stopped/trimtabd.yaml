{
 "listen": "127.0.0.1:0",
 "workloads": {
  "published": {
   "policy": {
    "max": 100,
    "interval": "200ms",
    "rules": [
     {
      "total": {
       "metric": "jobs",
       "per_replica": 10
      }
     }
    ],
    "down": {
     "window": "1h"
    }
   },
   "timeout": "30s",
   "metrics": {
    "jobs": {
     "command": [
      "cat",
      "published.jobs"
     ]
    }
   },
   "target": {
    "publish": {}
   }
  },
  "idle": {
   "policy": {
    "max": 100,
    "interval": "200ms",
    "rules": [
     {
      "total": {
       "metric": "jobs",
       "per_replica": 10
      }
     }
    ],
    "down": {
     "window": "1s"
    },
    "min": 0
   },
   "timeout": "30s",
   "metrics": {
    "jobs": {
     "command": [
      "cat",
      "idle.jobs"
     ]
    }
   },
   "target": {
    "command": {
     "get": [
      "sh",
      "fleet",
      "get",
      "idle"
     ],
     "set": [
      "sh",
      "fleet",
      "set",
      "idle"
     ]
    }
   }
  },
  "shadow": {
   "policy": {
    "max": 100,
    "interval": "200ms",
    "rules": [
     {
      "total": {
       "metric": "jobs",
       "per_replica": 10
      }
     }
    ],
    "down": {
     "window": "1s"
    }
   },
   "timeout": "30s",
   "metrics": {
    "jobs": {
     "command": [
      "cat",
      "shadow.jobs"
     ]
    }
   },
   "target": {
    "command": {
     "get": [
      "sh",
      "fleet",
      "get",
      "shadow"
     ],
     "set": [
      "sh",
      "fleet",
      "set",
      "shadow"
     ]
    }
   },
   "mode": "shadow"
  },
  "learner": {
   "policy": {
    "max": 100,
    "interval": "1s",
    "rules": [
     {
      "auto": {
       "rate": "jobs",
       "capacity": 10,
       "max_wait": "1s",
       "loss": 0.01
      }
     }
    ],
    "down": {
     "window": "1s"
    }
   },
   "timeout": "30s",
   "metrics": {
    "jobs": {
     "command": [
      "cat",
      "learner.jobs"
     ]
    }
   },
   "target": {
    "command": {
     "get": [
      "sh",
      "fleet",
      "get",
      "learner"
     ],
     "set": [
      "sh",
      "fleet",
      "set",
      "learner"
     ]
    }
   }
  },
  "held": {
   "policy": {
    "max": 100,
    "interval": "200ms",
    "rules": [
     {
      "total": {
       "metric": "jobs",
       "per_replica": 10
      }
     }
    ],
    "down": {
     "window": "1s"
    }
   },
   "timeout": "30s",
   "metrics": {
    "jobs": {
     "command": [
      "cat",
      "held.jobs"
     ]
    }
   },
   "target": {
    "command": {
     "get": [
      "sh",
      "fleet",
      "get",
      "held"
     ],
     "set": [
      "sh",
      "fleet",
      "set",
      "held"
     ]
    }
   }
  }
 }
}