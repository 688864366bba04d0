//! Where pings go: `pope.notify`.

use serde::{Deserialize, Serialize};

const NTFY: &str = "https://ntfy.sh";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Notify {
    None,
    #[default]
    Desktop,
    Ntfy {
        server: String,
        topic: String,
    },
    Command(String),
}

impl TryFrom<String> for Notify {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let (kind, rest) = text.split_once(':').unwrap_or((&text, ""));
        match (kind.trim().to_lowercase().as_str(), rest.trim()) {
            ("none", "") => Ok(Self::None),
            ("desktop", "") => Ok(Self::Desktop),
            ("command", command) if !command.is_empty() => Ok(Self::Command(command.into())),
            ("ntfy", address) => {
                let address = address.trim_end_matches('/');
                let (server, topic) = address.rsplit_once('/').unwrap_or((NTFY, address));
                let is_topic = (1..=64).contains(&topic.len())
                    && topic.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
                (is_topic && (server.starts_with("http://") || server.starts_with("https://")))
                    .then(|| Self::Ntfy { server: server.into(), topic: topic.into() })
                    .ok_or("`ntfy:` takes a topic of letters, digits, - and _, or its whole https:// address")
            }
            // As conclave-team has it.
            (word, "") if !text.contains(':') && word != "command" => Ok(Self::Desktop),
            _ => Err("it must be \"desktop\", \"none\", \"ntfy:TOPIC\" or \"command:COMMAND\""),
        }
    }
}

impl From<Notify> for String {
    fn from(notify: Notify) -> Self {
        match notify {
            Notify::None => "none".into(),
            Notify::Desktop => "desktop".into(),
            Notify::Ntfy { server, topic } => format!("ntfy:{server}/{topic}"),
            Notify::Command(command) => format!("command:{command}"),
        }
    }
}
