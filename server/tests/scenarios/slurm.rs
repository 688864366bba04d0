//! A real Slurm with two nodes.

use conclave_protocol::*;

use crate::world::*;

fn lane_on_the_cluster(world: &World, marker: &str) -> Machines {
    let cluster = Machines::slurm(world);
    world.set_lane("a", "host = 'cluster'");
    world.set("loop", "fetch_s = 0.2");
    world.serve(&[]);
    world.begin_until_ready(
        "a",
        "cost a 40 35; commit Early",
        &format!("(setsid sleep {marker} &); trap '' TERM; sleep 600"),
    );
    world.until(|it| it.lanes[0].head.as_ref().unwrap().subject == "Early");
    world.script("a", "conclave win Early");
    cluster
}

fn expect_the_early_work_proved(world: &World, marker: &str) {
    world.until(|it| it.run.stack.len() == 1);
    world.patiently(|| !is_running(marker) && world.sh("squeue -h").is_empty());
}

#[test]
fn the_main_job_is_measured_on_one_node_that_it_has_to_itself() {
    // As where the server itself runs in a job.
    let world = World::new().with_env("SLURM_JOB_ID", "999");
    let _cluster = Machines::slurm(&world);
    world.set_lane("a", "host = 'cluster'");
    world.set("verify", "host = 'cluster'");
    world.set("hosts.cluster", "time_min = 7\naccount = 'lab'");

    let win = world.proved("a", "cost a 40 35; offer Win");
    world.run(&["approve", "1"]);

    assert_eq!(world.score("main"), 95);
    assert_contains(&win.proof.checks.iter().find(|it| it.name == "Measurement").unwrap().detail, "on cluster (n");
    let jobs = world.sh("squeue -ht all -o '%j %C %l %a' | cut -d- -f3- | sort | uniq");
    assert_eq!(jobs, "cardinal-a 1 7:00 lab\nchecks-cluster 2 7:00 lab");
}

#[test]
fn a_cancelled_job_is_lost_with_slurms_reason_and_the_lane_goes_on() {
    let (world, marker) = (World::new(), marker());
    let _cluster = lane_on_the_cluster(&world, &marker);
    world.sh("scancel --me");
    expect_the_early_work_proved(&world, &marker);
    assert_contains(&world.run(&["board"]), "CANCELLED");
}

#[test]
fn a_dead_node_loses_no_commit_and_the_lane_goes_on_on_the_other() {
    let (world, marker) = (World::new(), marker());
    let cluster = lane_on_the_cluster(&world, &marker);
    cluster.kill(&world, &world.sh("squeue -ho %N"));
    world.until(|it| it.run.stack.len() == 1);
    world.patiently(|| !is_running(&marker));
}

#[test]
fn a_restarted_engine_leaves_no_job_behind() {
    let (world, marker) = (World::new(), marker());
    let _cluster = lane_on_the_cluster(&world, &marker);
    world.crash();
    world.serve(&[]);
    expect_the_early_work_proved(&world, &marker);
}

#[test]
fn two_hundred_queued_lanes_take_one_poll_and_are_found_again_by_name() {
    let world = World::new();
    let _cluster = Machines::slurm(&world);
    world.sh("scontrol update PartitionName=gpu State=DOWN");
    for lane in 0..197 {
        world.add("cardinals", &format!("n{lane}"), "runner = 'custom'\ncommand = ['true']\nhost = 'cluster'");
    }
    ["a", "b", "c"].into_iter().for_each(|lane| world.set_lane(lane, "host = 'cluster'"));
    let is_queued =
        |it: &Snapshot| it.lanes.iter().all(|lane| lane.status(&it.run, Time(0)) == "queued: PartitionDown");
    world.serve(&[]);
    let started = std::time::Instant::now();
    world.run(&["start"]);

    world.until(is_queued);

    let polls = std::fs::read_to_string(world.path("slurm/polls")).unwrap().len();
    assert!(polls as u64 <= 1 + started.elapsed().as_secs() / 5, "{polls} polls");
    world.run(&["pause"]);
    world.crash();
    world.serve(&[]);
    world.patiently(|| world.sh("squeue -h").is_empty());
}
