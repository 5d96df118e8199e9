# A small web service. See what it would do with `decamp job plan FILE`,
# and start it with `decamp job run FILE`.
job "example" {
  # A group's tasks run together on one node. Each copy is an allocation.
  group "web" {
    count = 2

    # Each allocation gets a free port, which its tasks find in NOMAD_PORT_http.
    network {
      port "http" {}
    }

    # Updates and drains wait for this check to pass.
    service {
      name     = "example"
      provider = "nomad"
      port     = "http"

      check {
        type     = "http"
        path     = "/"
        interval = "5s"
        timeout  = "2s"
      }
    }

    # A new version replaces one allocation at a time, and is undone if it fails.
    update {
      max_parallel     = 1
      min_healthy_time = "5s"
      auto_revert      = true
    }

    task "server" {
      # `exec` isolates the task. It needs Linux, and an agent that runs as root.
      driver = "exec"

      config {
        command = "python3"
        args    = ["-m", "http.server", "${NOMAD_PORT_http}", "-b", "${NOMAD_IP_http}", "-d", "local"]
      }

      # In MHz and MB.
      resources {
        cpu    = 100
        memory = 64
      }
    }
  }
}
