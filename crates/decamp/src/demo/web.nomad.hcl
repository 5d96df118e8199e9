job "web" {
  group "web" {
    count = 1

    # A drain starts the replacement first, and stops the old instance once the new one is healthy.
    meta {
      drain_strategy = "surge"
    }

    # Load balancers get this long to notice that an instance is leaving.
    shutdown_delay = "1s"

    update {
      min_healthy_time  = "100ms"
      healthy_deadline  = "30s"
      progress_deadline = "1m"
    }

    migrate {
      min_healthy_time = "500ms"
    }

    restart {
      attempts = 0
    }

    network {
      port "http" {}
    }

    service {
      name     = "web"
      provider = "nomad"
      port     = "http"

      check {
        type     = "http"
        path     = "/health"
        interval = "1s"
        timeout  = "1s"
      }
    }

    task "web" {
      driver = "raw_exec"

      config {
        command = "@PROGRAM@"
        args    = ["demo-web", "${NOMAD_ADDR_http}"]
      }

      resources {
        cpu    = 20
        memory = 64
      }
    }
  }
}
