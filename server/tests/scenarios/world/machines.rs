//! A real sshd, and a real Slurm with two nodes. Each machine has a home folder of its own in place of the user's, so
//! none shares a file of the repository. They need root.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use super::World;

pub struct Machines {
    /// Each after its name.
    daemons: Vec<(String, Child)>,
}

fn free_port() -> u16 {
    // Below the range that the system gives out, so that nothing takes it before its daemon does.
    std::iter::repeat_with(|| rand::random_range(10_000..32_000))
        .find(|port| TcpListener::bind(("0.0.0.0", *port)).is_ok())
        .unwrap()
}

impl Machines {
    /// On the machine `name`, whose home folder is `machines/name` from outside.
    fn start(&mut self, world: &World, name: &str, command: &str) {
        assert_eq!(world.sh("id -u"), "0", "the tests of other machines need root");
        let (own, home) = (world.path("machines").join(name), world.path("home"));
        fs::create_dir_all(own.join(".local/bin")).unwrap();
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_conclave"), own.join(".local/bin/conclave")).ok();
        fs::write(own.join(".profile"), format!("echo Welcome to {name}\n")).unwrap();
        let script = format!(
            "cd /; mount --bind {} {}; /usr/sbin/{command} & wait; sleep infinity",
            own.display(),
            home.display()
        );
        let log = fs::File::create(own.with_extension("log")).unwrap();
        let mut daemon = world.command("/usr/bin/unshare");
        // With processes of its own, which all end when it does.
        daemon.args(["--pid", "--mount-proc", "--kill-child", "sh", "-c", &script]).stdout(Stdio::null()).stderr(log);
        self.daemons.push((name.into(), daemon.spawn().unwrap()));
    }

    /// `ssh box` reaches it.
    pub fn ssh(world: &World) -> Self {
        let (mut machines, port) = (Self { daemons: Vec::new() }, free_port());
        let keys = world.path("keys").display().to_string();
        world.sh(&format!(
            "mkdir -p /run/sshd {keys}; for key in host user; do ssh-keygen -qt ed25519 -N '' -f {keys}/$key; done"
        ));
        let home = world.path("home").display().to_string();
        let options =
            format!("-o AuthorizedKeysFile={keys}/user.pub -o StrictModes=no -o PidFile=none -o 'SetEnv HOME={home}'");
        machines.start(
            world,
            "box",
            &format!("sshd -De -f /dev/null -h {keys}/host -o ListenAddress=127.0.0.1:{port} {options}"),
        );
        let trust = format!("-o StrictHostKeyChecking=accept-new -o UserKnownHostsFile={keys}/known -o LogLevel=ERROR");
        let client =
            format!("exec /usr/bin/ssh -F /dev/null -o HostName=127.0.0.1 -p {port} -i {keys}/user {trust} \"$@\"");
        world.install("ssh", &format!("[ ! -e {keys}/down ] || {{ echo 'No route to host' >&2; exit 255; }}; echo $$ >> {keys}/clients; {client}"));
        world.eventually(|| TcpStream::connect(("127.0.0.1", port)).is_ok());
        world.set("hosts.box", "");
        machines
    }

    /// Its commands are on the user's PATH, and each call of `squeue` adds a line to `slurm/polls`.
    pub fn slurm(world: &World) -> Self {
        let (mut machines, at) = (Self { daemons: Vec::new() }, world.path("slurm").display().to_string());
        let node =
            |name| format!("NodeName={name} NodeHostname=localhost NodeAddr=127.0.0.1 Port={} CPUs=2\n", free_port());
        let settings = format!(
            "ClusterName=test\nSlurmctldHost=localhost(127.0.0.1)\nSlurmctldPort={}\nSlurmUser=root\nAuthInfo=socket={at}/auth\n\
             StateSaveLocation={at}\nSlurmdSpoolDir={at}/%n\nSlurmctldPidFile={at}/head.pid\nSlurmdPidFile={at}/%n.pid\n\
             ProctrackType=proctrack/linuxproc\nSelectType=select/cons_tres\nSelectTypeParameters=CR_CPU\nMpiDefault=none\n\
             SlurmdParameters=config_overrides\nSchedulerParameters=sched_interval=1\nSlurmdTimeout=10\nKillWait=1\n\
             {}{}PartitionName=gpu Nodes=n1,n2\n",
            free_port(),
            node("n1"),
            node("n2")
        );
        // With only 127.0.0.1, the resolver takes the machine to have no IPv4 at all.
        world.sh(&format!("mkdir -p {at}/n1 {at}/n2; head -c 64 /dev/urandom > {at}/key; chmod 600 {at}/key; /usr/sbin/ip addr replace 127.0.0.2/8 dev lo"));
        fs::write(world.path("slurm/slurm.conf"), settings).unwrap();
        for program in ["srun", "squeue", "scancel", "sinfo", "scontrol"] {
            let count = if program == "squeue" { format!("echo >> {at}/polls") } else { String::new() };
            world.install(program, &format!("{count}\nSLURM_CONF={at}/slurm.conf exec /usr/bin/{program} \"$@\""));
        }
        machines.start(
            world,
            "auth",
            &format!("munged -Ff -S {at}/auth --key-file={at}/key --pid-file={at}/auth.pid --seed-file={at}/seed"),
        );
        world.eventually(|| world.path("slurm/auth").exists());
        machines.start(world, "head", &format!("slurmctld -D -f {at}/slurm.conf"));
        for name in ["n1", "n2"] {
            machines.start(world, name, &format!("slurmd -D -f {at}/slurm.conf -N {name}"));
        }
        world.patiently(|| world.holds("[ \"$(sinfo -ho '%D %t')\" = '2 idle' ]"));
        world.set("hosts.cluster", "kind = 'slurm'\npartition = 'gpu'");
        machines
    }

    /// Only its daemon, and not what that has started.
    pub fn kill(&self, world: &World, name: &str) {
        let machine = self.daemons.iter().find(|(own, _)| own == name).unwrap().1.id();
        world.sh(&format!("first_child() {{ cut -d' ' -f1 /proc/$1/task/$1/children; }}; kill -9 $(first_child $(first_child {machine}))"));
    }
}

impl Drop for Machines {
    fn drop(&mut self) {
        for (_, daemon) in self.daemons.iter_mut().rev() {
            daemon.kill().and_then(|()| daemon.wait()).ok();
        }
    }
}
