//! From a member of conclave.toml to a seat: where its calls go, who pays, and who stands in for it.

use std::collections::BTreeSet;

use conclave_protocol::{DEAN, Seat};

use super::{Config, Login, Member, Provider, ProviderKind};

const DEFAULT_DEVILS: usize = 3;
const SAME_PROVIDER: &str = "same provider, another model";

/// Providers that need no table: their name, kind, address and key.
const WELL_KNOWN: [(&str, ProviderKind, Option<&str>, &str); 8] = [
    ("anthropic", ProviderKind::Anthropic, None, "ANTHROPIC_API_KEY"),
    ("openai", ProviderKind::Openai, None, "OPENAI_API_KEY"),
    ("gemini", ProviderKind::Gemini, None, "GEMINI_API_KEY"),
    ("google", ProviderKind::Gemini, None, "GEMINI_API_KEY"),
    ("openrouter", ProviderKind::Openai, Some("https://openrouter.ai/api/v1"), "OPENROUTER_API_KEY"),
    ("deepseek", ProviderKind::Openai, Some("https://api.deepseek.com"), "DEEPSEEK_API_KEY"),
    ("groq", ProviderKind::Openai, Some("https://api.groq.com/openai/v1"), "GROQ_API_KEY"),
    ("xai", ProviderKind::Openai, Some("https://api.x.ai/v1"), "XAI_API_KEY"),
];

/// Words in a model's name, and the family that they show.
const FAMILIES: [(&[&str], &str); 9] = [
    (&["claude", "opus", "sonnet", "haiku"], "anthropic"),
    (&["deepseek"], "deepseek"),
    (&["gpt", "codex", "o3", "o4"], "openai"),
    (&["gemini", "gemma"], "google"),
    (&["grok"], "xai"),
    (&["kimi"], "moonshot"),
    (&["qwen"], "qwen"),
    (&["llama"], "meta"),
    (&["mistral", "devstral", "codestral"], "mistral"),
];

/// Where a member's calls go. The config alone decides it, never a key that happens to be set.
#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    pub name: String,
    /// Absent where the traffic does not pass the gateway.
    pub provider: Option<Provider>,
    /// The model, by the provider's own name for it.
    pub model: Option<String>,
}

impl Route {
    fn billing(&self, runner: &str) -> String {
        match self.provider.as_ref().map(|provider| provider.login) {
            Some(Some(Login::Claude)) => "Claude subscription, estimated at list price".into(),
            Some(Some(Login::Chatgpt)) => "ChatGPT subscription, estimated at list price".into(),
            Some(None) => format!("billed by {}", self.name),
            None if matches!(runner, "custom" | "grok") => "not metered, so only the time caps hold".into(),
            None => "outside the gateway, so its cap is best effort".into(),
        }
    }
}

impl Provider {
    pub fn well_known() -> impl Iterator<Item = (String, Self)> {
        WELL_KNOWN.into_iter().map(|(name, kind, url, key)| {
            (
                name.into(),
                Self { kind, base_url: url.map(Into::into), api_key_env: Some(key.into()), ..Self::default() },
            )
        })
    }

    pub fn base_url(&self) -> &str {
        let own = match (self.kind, self.login) {
            (_, Some(Login::Chatgpt)) => "https://chatgpt.com/backend-api/codex",
            (ProviderKind::Openai, _) => "https://api.openai.com/v1",
            (ProviderKind::Anthropic, _) => "https://api.anthropic.com",
            (ProviderKind::Gemini, _) => "https://generativelanguage.googleapis.com",
        };
        self.base_url.as_deref().unwrap_or(own).trim_end_matches('/')
    }

    /// Whether it is the maker of its protocol, and not another service that speaks it.
    pub fn is_first_party(&self) -> bool {
        self.login.is_some() || self.base_url() == Self { base_url: None, ..self.clone() }.base_url()
    }
}

impl Config {
    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.cardinals.iter().chain(&self.devils).chain(&self.reviewers).chain(&self.spares).chain(&self.dean)
    }

    /// The member that a seat runs as.
    pub fn member_in(&self, seat: &Seat) -> Option<Member> {
        let member = self.members().find(|member| member.name == seat.member).cloned();
        Some(Member { model: seat.model.clone(), ..member.or_else(|| Member::by_cli(&seat.member))? })
    }

    pub fn route(&self, member: &Member) -> Route {
        let model = member.model.clone();
        let declared = |name: &str| Some((name.to_owned(), self.providers.get(name)?.clone()));
        let well_known = |name: &str| Provider::well_known().find(|(known, _)| known == name);
        let subscription = |name: &str, kind, login| {
            Some((name.to_owned(), Provider { kind, login: Some(login), ..Provider::default() }))
        };
        let names_provider = matches!(member.runner.as_str(), "opencode" | "aider");
        let prefixed = model.as_deref().and_then(|model| model.split_once('/')).filter(|_| names_provider);
        let found = match (&member.provider, member.runner.as_str()) {
            _ if member.gateway == Some(false) => None,
            (Some(name), _) => declared(name),
            (None, "claude") => subscription("claude-subscription", ProviderKind::Anthropic, Login::Claude),
            (None, "codex") => subscription("chatgpt-subscription", ProviderKind::Openai, Login::Chatgpt),
            (None, "gemini") => well_known("google"),
            (None, "grok") => declared("xai").or_else(|| well_known("xai")),
            (None, _) => prefixed.and_then(|(prefix, _)| declared(prefix).or_else(|| well_known(prefix))),
        };
        match found {
            Some((name, provider)) => {
                let bare = prefixed.filter(|(prefix, _)| *prefix == name).map(|(_, bare)| bare.to_owned());
                Route { name, provider: Some(provider), model: bare.or(model) }
            }
            None => Route { name: format!("{}-own", member.name), provider: None, model },
        }
    }

    pub fn seat(&self, member: &Member) -> Seat {
        let route = self.route(member);
        let shown_by = |text: &str| {
            let text = text.to_lowercase();
            FAMILIES.iter().find(|(words, _)| words.iter().any(|word| text.contains(word))).map(|it| it.1.to_owned())
        };
        let by_model = route.model.as_deref().map(|model| shown_by(model).unwrap_or(model.into()));
        Seat {
            name: member.name.clone(),
            member: member.name.clone(),
            runner: member.runner.clone(),
            model: member.model.clone(),
            family: member.family.clone().or(by_model).or(shown_by(&member.runner)).unwrap_or(member.runner.clone()),
            billing: route.billing(&member.runner),
            provider: route.name,
            caveat: None,
        }
    }

    /// A seat, and then those that take its place at a provider's limit.
    pub fn with_fallbacks(&self, seat: &Seat) -> Vec<Seat> {
        let names = self.member_in(seat).map(|member| member.fallback).unwrap_or_default();
        let others = names.iter().filter_map(|name| self.members().find(|member| member.name == *name));
        let standing_in = others.map(|member| Seat { name: seat.name.clone(), ..self.seat(member) });
        [seat.clone()].into_iter().chain(standing_in).collect()
    }

    /// Every place that this config could send anything to.
    pub fn destinations(&self) -> BTreeSet<String> {
        let routes = self.members().map(|member| (member, self.route(member)));
        let each = routes.filter_map(|(member, route)| match route.provider {
            Some(provider) => Some(format!("{} ({})", route.name, provider.base_url())),
            None => (member.runner != "custom").then(|| format!("{} outside the gateway", member.runner)),
        });
        each.chain(self.hosts_in_use().map(|(name, _)| format!("the host {name}"))).collect()
    }

    /// The Cardinals whose runner is known to be able to give advice.
    fn able_cardinals(&self) -> impl Iterator<Item = Seat> {
        self.cardinals
            .iter()
            .chain(self.builders())
            .filter(|member| member.runner != "custom" && !member.cheap)
            .map(|member| self.seat(member))
    }

    /// Without a [dean], a Cardinal's agent answers the Pope's questions.
    pub fn dean_seat(&self) -> Option<Seat> {
        let borrowed = || self.able_cardinals().next().map(|seat| Seat { name: DEAN.into(), ..seat });
        self.dean.as_ref().map(|member| self.seat(member)).or_else(borrowed)
    }

    /// Those of conclave.toml. Without any: a Cardinal's model of each family, or another model of the one family.
    pub fn devil_seats(&self) -> Vec<Seat> {
        if !self.devils.is_empty() {
            return self.devils.iter().map(|member| self.seat(member)).collect();
        }
        let mut families = BTreeSet::new();
        let mut seats: Vec<_> =
            self.able_cardinals().filter(|seat| families.insert(seat.family.clone())).take(DEFAULT_DEVILS).collect();
        if let [only] = seats.as_slice() {
            seats = self.sibling(only).into_iter().collect();
        }
        seats.into_iter().map(|seat| Seat { name: format!("{}-devil", seat.family), ..seat }).collect()
    }

    /// Who may review the work of these builders, best first: another family, else another model.
    pub fn reviewer_seats(&self, builders: &[Seat]) -> Vec<Seat> {
        let is_chosen = !self.reviewers.is_empty();
        let mut seats: Vec<_> = self.reviewers.iter().map(|member| self.seat(member)).collect();
        if !is_chosen && self.verify.review {
            let others = self.devils.iter().map(|member| self.seat(member)).chain(self.able_cardinals());
            let all = others.chain(builders.iter().filter_map(|builder| self.sibling(builder)));
            seats = all.map(|seat| Seat { name: "reviewer".into(), ..seat }).collect();
        }
        let likeness = |seat: &Seat| {
            let same_family = builders.iter().filter(|builder| builder.family == seat.family);
            same_family.map(|builder| 1 + usize::from(builder.model == seat.model)).max().unwrap_or(0)
        };
        seats.retain(|seat| is_chosen || likeness(seat) < 2);
        seats.sort_by_key(likeness);
        seats.dedup_by(|one, other| (&one.provider, &one.model) == (&other.provider, &other.model));
        for seat in &mut seats {
            seat.caveat = [None, Some(SAME_PROVIDER), Some("the builder's own model")][likeness(seat)].map(Into::into);
        }
        seats
    }

    /// Another model from the same provider, where one is known to be there.
    fn sibling(&self, seat: &Seat) -> Option<Seat> {
        let route = self.route(&self.member_in(seat).filter(|member| member.runner != "custom")?);
        route.provider.as_ref()?;
        let is = |word: &str| route.model.as_deref().is_some_and(|model| model.contains(word));
        // A reseller names its models in a way of its own.
        let other = match seat.family.as_str() {
            _ if is("/") => return None,
            "anthropic" if seat.runner == "claude" => {
                if is("sonnet") {
                    "opus"
                } else {
                    "sonnet"
                }
            }
            "anthropic" => {
                if is("sonnet") {
                    "claude-opus-5-6"
                } else {
                    "claude-sonnet-5-6"
                }
            }
            "openai" => {
                if route.model.as_deref() == Some("gpt-5.2") {
                    "gpt-5.2-codex"
                } else {
                    "gpt-5.2"
                }
            }
            "google" => {
                if is("flash") {
                    "gemini-2.5-pro"
                } else {
                    "gemini-2.5-flash"
                }
            }
            "deepseek" => {
                if is("reasoner") {
                    "deepseek-chat"
                } else {
                    "deepseek-reasoner"
                }
            }
            _ => return None,
        };
        let prefix =
            seat.model.as_deref().and_then(|model| model.strip_suffix(route.model.as_deref()?)).unwrap_or_default();
        Some(Seat { model: Some(format!("{prefix}{other}")), caveat: Some(SAME_PROVIDER.into()), ..seat.clone() })
    }
}
