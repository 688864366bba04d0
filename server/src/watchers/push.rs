//! Web Push: a message that only one browser can read, sent through its maker's service (RFC 8291 and 8292).

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use p256::ecdsa::signature::Signer;
use p256::ecdsa::{Signature, SigningKey};
use reqwest::{StatusCode, Url};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use web_push_native::{Auth, WebPushBuilder, p256};

use crate::clock;
use crate::hub::Hub;
use crate::store::{Setting, Store};

/// As a browser gives it.
#[derive(Serialize, Deserialize)]
pub struct Subscription {
    endpoint: String,
    keys: Keys,
}

#[derive(Serialize, Deserialize)]
struct Keys {
    p256dh: String,
    auth: String,
}

impl Subscription {
    pub fn builder(&self) -> Result<WebPushBuilder> {
        let url: Url = self.endpoint.parse()?;
        ensure!(url.scheme() == "https" || url.host_str() == Some("127.0.0.1"), "its push service is not on https");
        let auth: [u8; 16] = BASE64.decode(&self.keys.auth)?.try_into().ok().context("its secret is not 16 bytes")?;
        let key = p256::PublicKey::from_sec1_bytes(&BASE64.decode(&self.keys.p256dh)?)?;
        Ok(WebPushBuilder::new(self.endpoint.parse()?, key, Auth::from(auth)))
    }
}

/// It is made when it is first needed.
async fn key(store: &Store) -> Result<SigningKey> {
    if store.setting(Setting::PushKey).await?.is_none() {
        store.set(Setting::PushKey, &hex::encode(rand::random::<[u8; 32]>())).await?;
    }
    Ok(SigningKey::from_slice(&hex::decode(store.setting(Setting::PushKey).await?.unwrap_or_default())?)?)
}

pub async fn public_key(store: &Store) -> Result<String> {
    Ok(BASE64.encode(key(store).await?.verifying_key().to_encoded_point(false)))
}

/// False where the service no longer knows the subscription.
pub async fn send(hub: &Hub, subscription: &str, message: &Value) -> Result<bool> {
    let subscription: Subscription = serde_json::from_str(subscription)?;
    let service = subscription.endpoint.parse::<Url>()?.origin().ascii_serialization();
    // Services want a way to reach the sender, and Apple's refuses one that names localhost.
    let origin = hub.store.setting(Setting::Origin).await?.filter(|origin| origin.starts_with("https:"));
    let sender = origin.unwrap_or("mailto:conclave@example.com".into());
    let claims = json!({"aud": service, "exp": clock::now().0 / 1000 + 3600, "sub": sender});
    let token = [json!({"typ": "JWT", "alg": "ES256"}), claims].map(|part| BASE64.encode(part.to_string())).join(".");
    let signature: Signature = key(&hub.store).await?.sign(token.as_bytes());
    let vapid = format!("vapid t={token}.{}, k={}", BASE64.encode(signature.to_bytes()), public_key(&hub.store).await?);

    let (request, body) = subscription.builder()?.build(message.to_string())?.into_parts();
    let request = hub.http.post(&subscription.endpoint).headers(request.headers).header("authorization", vapid);
    let reply = request.header("urgency", "high").body(body).timeout(super::pings::SEND_LIMIT).send().await;
    // The address is the subscription's secret.
    let status =
        reply.map_err(reqwest::Error::without_url).with_context(|| format!("{service} cannot be reached"))?.status();
    let is_gone = [StatusCode::NOT_FOUND, StatusCode::GONE].contains(&status);
    ensure!(is_gone || status.is_success(), "{service} answered {status}");
    Ok(!is_gone)
}
