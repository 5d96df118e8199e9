job "web" {
  group "web" {
    count = @INSTANCES@

    # Load balancers get this long to notice that an instance is leaving.
    shutdown_delay = "250ms"

    update {
      max_parallel      = @INSTANCES@
      min_healthy_time  = "100ms"
      healthy_deadline  = "30s"
      progress_deadline = "1m"
    }

    # A drain moves one instance at a time, and waits until its replacement is healthy.
    migrate {
      max_parallel     = 1
      min_healthy_time = "100ms"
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
