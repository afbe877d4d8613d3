//! Keeps two runners from driving one campaign. NFS may ignore flock, but linking is atomic there.
//!
//! Locks are numbered, and the highest counts. A dead runner's lock is never removed, only
//! outnumbered, so two runners that both find it dead race for one name and one of them loses.

use crate::error::{Error, IoContext, Result};
use crate::files;
use crate::process::{Identity, host_name};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

const HEARTBEAT: Duration = Duration::from_secs(20);
/// A runner on another host counts as dead once its heartbeat is this old.
const SILENCE: Duration = Duration::from_secs(300);

pub struct Lock {
    file: PathBuf,
    _stops_heartbeat: mpsc::Sender<()>,
}

impl Lock {
    pub fn take(campaign: &Path) -> Result<Self> {
        let folder = campaign.join(".locks");
        let own = folder.join(format!("{}.{}", host_name(), std::process::id()));
        files::write_json(&own, &Identity::of(std::process::id()))?;
        let taken = outnumber(&folder, &own);
        let _ = fs::remove_file(&own);
        let file = taken?;
        let (stop, stopped) = mpsc::channel();
        let beating = fs::OpenOptions::new().append(true).open(&file).writing(&file)?;
        std::thread::spawn(move || {
            while stopped.recv_timeout(HEARTBEAT) == Err(mpsc::RecvTimeoutError::Timeout) {
                // Writing takes the file server's clock, which all hosts share.
                let _ = std::io::Write::write_all(&mut &beating, b" ").and_then(|()| beating.sync_data());
            }
        });
        Ok(Self { file, _stops_heartbeat: stop })
    }
}

fn outnumber(folder: &Path, own: &Path) -> Result<PathBuf> {
    let busy =
        |holder: String, remedy: String| Error::run(format!("{holder} is driving this campaign"), remedy);
    let highest =
        files::names_in(folder)?.iter().filter_map(|name| name.parse::<u64>().ok()).max().unwrap_or(0);
    let held = folder.join(highest.to_string());
    if let Ok(holder) = files::read_json::<Identity>(&held) {
        let modified = |file: &Path| fs::metadata(file).and_then(|found| found.modified()).ok();
        let silence =
            modified(own).zip(modified(&held)).and_then(|(now, beat)| now.duration_since(beat).ok());
        if holder.is_alive().unwrap_or(silence.is_none_or(|silence| silence < SILENCE)) {
            let remedy = format!(
                "watch with `mpimatrix status`, or stop that runner; if it is gone, wait five minutes or remove {}",
                held.display()
            );
            return Err(busy(format!("another runner ({holder})"), remedy));
        }
    }
    let next = folder.join((highest + 1).to_string());
    // File systems without links still have exclusive creation.
    let exclusively = |_| std::io::Write::write_all(&mut fs::File::create_new(&next)?, &fs::read(own)?);
    match fs::hard_link(own, &next).or_else(exclusively) {
        Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {
            Err(busy("another runner".into(), "watch with `mpimatrix status`".into()))
        }
        linked => linked.writing(&next).map(|()| next),
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.file);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::SystemTime;

    #[test]
    fn a_lock_holds_until_it_is_dropped() {
        let folder = tempfile::tempdir().unwrap();
        let lock = Lock::take(folder.path()).unwrap();
        assert!(Lock::take(folder.path()).is_err());
        drop(lock);
        assert!(Lock::take(folder.path()).is_ok());
    }

    #[test]
    fn another_hosts_lock_holds_while_its_heart_beats() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join(".locks/1");
        files::write(&file, r#"{"host": "login2", "pid": 1, "space": "other", "started": "1"}"#).unwrap();
        assert!(Lock::take(folder.path()).err().unwrap().message.contains("login2"));
        fs::File::open(&file).unwrap().set_modified(SystemTime::now() - 2 * SILENCE).unwrap();
        assert!(Lock::take(folder.path()).is_ok());
    }
}
