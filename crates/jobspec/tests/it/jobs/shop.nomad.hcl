variable "replicas" {
  default = 3
}

job "shop" {
  datacenters = ["eu-*"]
  node_pool   = "web"
  priority    = 70

  meta {
    drain_strategy = "classic"
  }
  ui {
    description = "The shop front"
    link {
      label = "Runbook"
      url   = "https://example.com/shop"
    }
  }
  constraint {
    attribute = "${attr.kernel.version}"
    version   = ">= 5.4, < 9.0-rc1"
  }
  spread {
    attribute = "${node.datacenter}"
    weight    = 80
    target "eu-1" {
      percent = 60
    }
  }

  group "front" {
    count          = var.replicas
    shutdown_delay = "2s"

    constraint {
      distinct_hosts = true
    }
    affinity {
      attribute = "${meta.disk}"
      regexp    = "^(ssd|nvme)$"
      weight    = -20
    }
    update {
      max_parallel      = 2
      canary            = 1
      auto_promote      = true
      auto_revert       = true
      stagger           = "5s"
      progress_deadline = "20m"
    }
    migrate {
      health_check     = "task_states"
      min_healthy_time = "1m"
      healthy_deadline = "1m"
    }
    reschedule {
      attempts       = 5
      interval       = "1h"
      delay          = "10s"
      delay_function = "fibonacci"
      max_delay      = "2m"
      unlimited      = false
    }
    ephemeral_disk {
      size = 500
    }
    network {
      port "http" {}
      port "admin" {
        static = 9000
      }
    }
    service {
      name        = "shop-${node.datacenter}"
      provider    = "nomad"
      port        = "http"
      tags        = ["live"]
      canary_tags = ["canary"]
      check {
        type     = "http"
        port     = "admin"
        path     = "/ready?from=http://probe"
        method   = "POST"
        body     = "{}"
        interval = "5s"
        timeout  = "1s"
        header {
          Accept = ["application/json"]
        }
        check_restart {
          limit = 3
          grace = "30s"
        }
      }
    }

    task "server" {
      driver       = "raw_exec"
      user         = "www-data"
      leader       = true
      kill_signal  = "SIGINT"
      kill_timeout = "20s"
      config {
        command = "/usr/bin/shop"
        args    = ["--port", "${NOMAD_PORT_http}"]
      }
      env {
        WORKERS = 4
      }
      resources {
        cpu    = 500
        memory = 256
      }
      logs {
        max_files     = 3
        max_file_size = 50
      }
    }

    task "warm-cache" {
      driver = "raw_exec"
      config {
        command = "/usr/bin/warm"
      }
      lifecycle {
        hook = "poststart"
      }
      restart {
        attempts = 1
        mode     = "delay"
      }
    }
  }
}
