use std::time::Duration;

use decamp_api::allocations::ClientStatus;
use decamp_api::jobs::{JobType, RegisterRequest, StopRequest};
use decamp_api::monitor::{DrainEvent, MonitorOptions};
use decamp_api::nodes::{Deadline, DrainRequest, DrainStatus, Eligibility};
use decamp_api::{Client, QueryOptions, Result, WriteOptions};
use futures_util::TryStreamExt;

use crate::local_cluster::{LocalCluster, sleeper};

#[tokio::test]
async fn nodes_are_read_changed_and_drained() -> Result<()> {
    let cluster = LocalCluster::start();
    let (nodes, now, write) =
        (Client::new(&cluster.address)?.nodes(), QueryOptions::new(), WriteOptions::new());

    let all = nodes.list(&now).await?.value;
    assert!(all.len() == 3 && all.is_sorted_by(|a, b| a.create_index >= b.create_index));
    let page = nodes.list(&now.clone().per_page(2)).await?;
    let rest = nodes.list(&now.clone().next_token(page.meta.next_token.unwrap())).await?;
    assert_eq!((page.value.len(), rest.value.len()), (2, 1));
    assert!(
        nodes.info("00000000-0000-0000-0000-000000000001", &now).await.unwrap_err().is_not_found()
    );

    let web = Client::new(&cluster.address)?.jobs().allocations("web", &now).await?.value;
    let id = &web[0].node_id;
    assert_eq!(nodes.prefix_list(&id[..7], &now.clone().stale()).await?.value[0].id, *id);
    let before = nodes.info(id, &now).await?;
    assert_eq!(before.value.resources.memory_mb, 4096);
    assert!(before.value.drivers["raw_exec"].healthy && before.value.events[0].timestamp.is_some());
    assert!(nodes.stats(id, &now).await?.memory.total > 0);
    assert!(!nodes.evaluate(id, &write).await?.eval_ids.is_empty());

    let blocking = now.clone().after(before.meta.index);
    let (after, update) = tokio::join!(
        nodes.info(id, &blocking),
        nodes.set_eligibility(id, Eligibility::Ineligible, &write)
    );
    assert!(after?.meta.index > before.meta.index && update?.index > before.meta.index);

    let allocs = nodes.allocations(id, &now).await?.value;
    assert!(!allocs.is_empty() && allocs.iter().all(|alloc| *alloc.job_type() == JobType::Service));
    let request = DrainRequest::start(Deadline::After(Duration::from_secs(600))).message("why");
    let index = nodes.drain(id, &request, &write).await?.index;
    // The second monitor starts when all is over, and must tell the same story.
    for _ in 0..2 {
        let told: Vec<_> =
            nodes.monitor_drain(id, index, &MonitorOptions::new()).try_collect().await?;
        for alloc in &allocs {
            let steps = Vec::from_iter(
                told.iter().filter(|it| it.text.contains(&alloc.id)).map(|it| &it.event),
            );
            use DrainEvent::{Draining, Marked, StatusChanged};
            assert!(
                matches!(
                    steps[..],
                    [
                        Marked { .. },
                        Draining { .. },
                        StatusChanged { to: ClientStatus::Complete, .. }
                    ]
                ),
                "{told:#?}"
            );
        }
        let last = told.last().unwrap();
        assert_eq!(last.event, DrainEvent::AllStopped);
        assert_eq!((last.progress.stopped, last.progress.total), (allocs.len(), allocs.len()));
    }
    let last = nodes.info(id, &now).await?.value.last_drain.unwrap();
    assert_eq!((last.status, last.meta["message"].as_str()), (DrainStatus::Complete, "why"));

    nodes.gc_allocation(&allocs[0].id, &write).await?;
    nodes.gc(id, &write).await?;
    assert!(nodes.purge(id, &write).await?.index > index);
    Ok(())
}

#[tokio::test]
async fn jobs_and_what_they_cause_are_read() -> Result<()> {
    let cluster = LocalCluster::start();
    let client = Client::new(&cluster.address)?;
    let (jobs, now, write) = (client.jobs(), QueryOptions::new(), WriteOptions::new());

    assert_eq!(client.agent().info(&now).await?.name, "server");
    assert_eq!(client.services().list(&now).await?.value[0].services[0].name, "web");
    assert_eq!(jobs.summary("web", &now).await?.value.groups["web"].running, 1);
    let deployment = jobs.latest_deployment("web", &now).await?.value.unwrap();
    assert_eq!(deployment.task_groups["web"].healthy_allocs, 1);
    assert_eq!(
        jobs.deployments("web", &now).await?.value,
        client.deployments().list(&now).await?.value
    );
    let placed = client.deployments().allocations(&deployment.id, &now).await?.value;
    let alloc = client.allocations().info(&placed[0].id, &now).await?.value;
    assert_eq!(alloc.resources.unwrap().shared.ports[0].label, "http");

    let id = "a/b?c";
    let spec = jobs.parse(&sleeper(id, 16), &write).await?;
    let update = jobs.register(&RegisterRequest::new(spec).check_index(0), &write).await?;
    assert_eq!(client.evaluations().info(&update.eval_id.unwrap(), &now).await?.value.job_id, id);
    assert_eq!(jobs.list(&now).await?.value[0].id, id);
    assert_eq!(jobs.latest_deployment(id, &now).await?.value, None);

    let mut job = jobs.info(id, &now).await?.value;
    job.spec["Priority"] = 70.into();
    jobs.register(&RegisterRequest::new(job.spec).check_index(job.job_modify_index), &write)
        .await?;
    let job = jobs.info(id, &now).await?.value;
    assert_eq!((job.priority, job.version), (70, 1));

    jobs.stop(id, &StopRequest::new().purge(true), &write).await?;
    assert!(jobs.info(id, &now).await.unwrap_err().is_not_found());
    Ok(())
}

#[tokio::test]
async fn events_are_followed_and_records_are_found_and_counted() -> Result<()> {
    let cluster = LocalCluster::start();
    let (client, now) = (Client::new(&cluster.address)?, QueryOptions::new());

    let mut stream = client.events(&["Job:napper"], 0, &now).await?;
    cluster.run("job run -detach -", &sleeper("napper", 16), 0);
    let event = &stream.next().await?[0];
    assert_eq!((&*event.kind, &*event.key), ("JobRegistered", "napper"));
    assert_eq!(event.payload["Job"]["JobModifyIndex"], event.index);
    assert!(client.events(&["Jobs"], 0, &now).await.is_err());

    assert_eq!(client.search("all", "nap", &now).await?.matches["jobs"], ["napper"]);
    let found = client.fuzzy_search("jobs", "APPE", &now).await?;
    assert_eq!(found.matches["jobs"][0].scope, ["default", "napper"]);
    assert!(client.evaluations().count(&now.clone().param("job", "napper")).await? > 0);
    let gauges = client.agent().gauges(&now).await?;
    let ready = gauges.iter().find(|gauge| gauge.name == "decamp.nodes.ready");
    assert_eq!(ready.map(|gauge| gauge.value), Some(3.0));
    Ok(())
}
