//! The browser's own facilities. Call these only from effects and event handlers, which never run on the server.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use conclave_protocol::{Problem, Time};
use leptos::ev;
use leptos::prelude::*;
use serde::de::DeserializeOwned;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, spawn_local};
use web_sys::{
    CloseEvent, FormData, Headers, HtmlFormElement, MessageEvent, RequestInit, Response, UrlSearchParams, WebSocket,
};

const RECONNECT: Duration = Duration::from_secs(1);
/// The server speaks every 15 s, so a link that is silent for longer is dead, though it may not be closed.
const SILENCE_S: f64 = 25.0;
const UNREACHABLE: &str = "The server cannot be reached, so that may not have happened.";

pub fn now() -> Time {
    Time(js_sys::Date::now() as i64)
}

pub fn utc_offset_s() -> i32 {
    -60 * js_sys::Date::new_0().get_timezone_offset() as i32
}

/// With the browser's own parser, which keeps a second one out of the wasm.
pub fn parse<T: DeserializeOwned>(json: &str) -> Option<T> {
    serde_wasm_bindgen::from_value(js_sys::JSON::parse(json).ok()?).ok()
}

pub fn storage() -> Option<web_sys::Storage> {
    window().local_storage().ok().flatten()
}

/// A websocket that reconnects for as long as `path` gives one, or until the server says that it is complete.
pub struct Feed<T> {
    pub path: Box<dyn Fn() -> Option<String>>,
    pub on_message: Box<dyn Fn(T)>,
    pub on_link: Box<dyn Fn(bool)>,
}

impl<T: DeserializeOwned + 'static> Feed<T> {
    pub fn open(self) {
        Rc::new(self).connect();
    }

    fn connect(self: Rc<Self>) {
        let root = document().base_uri().ok().flatten().unwrap_or_default().replacen("http", "ws", 1);
        let Some(socket) = (self.path)().and_then(|path| WebSocket::new(&format!("{root}{path}")).ok()) else {
            return;
        };
        let watchdog = Rc::new(Cell::new(None::<IntervalHandle>));
        let hang_up = {
            let (feed, socket, watchdog) = (self.clone(), socket.clone(), watchdog.clone());
            Rc::new(move |is_complete: bool| {
                watchdog.take().inspect(|timer| timer.clear());
                socket.set_onmessage(None);
                socket.set_onclose(None);
                socket.close().ok();
                if !is_complete {
                    (feed.on_link)(false);
                    let feed = feed.clone();
                    set_timeout(move || feed.connect(), RECONNECT);
                }
            })
        };
        // By the wall clock, since a timer stands still while a phone sleeps.
        let heard_at = Rc::new(Cell::new(now()));
        let listen = {
            let (hang_up, heard_at) = (hang_up.clone(), heard_at.clone());
            move || {
                if now().seconds_since(heard_at.get()) > SILENCE_S {
                    hang_up(false);
                }
            }
        };
        watchdog.set(set_interval_with_handle(listen, RECONNECT).ok());
        let on_message = {
            let hang_up = hang_up.clone();
            Closure::<dyn Fn(MessageEvent)>::new(move |event: MessageEvent| {
                if (self.path)().is_none() {
                    return hang_up(true);
                }
                heard_at.set(now());
                (self.on_link)(true);
                match parse(&event.data().as_string().unwrap_or_default()) {
                    Some(message) => (self.on_message)(message),
                    // The server is a newer version than this page.
                    None => drop(location().reload()),
                }
            })
        };
        let on_close = Closure::<dyn Fn(CloseEvent)>::new(move |event: CloseEvent| hang_up(event.code() == COMPLETE));
        socket.set_onmessage(Some(on_message.into_js_value().unchecked_ref()));
        socket.set_onclose(Some(on_close.into_js_value().unchecked_ref()));
    }
}

/// The close code of a feed that has sent all that it ever will.
const COMPLETE: u16 = 1000;

async fn fetch(path: &str, request: RequestInit) -> Result<String, String> {
    let send = async {
        let headers = Headers::new()?;
        headers.set("accept", "application/json")?;
        request.set_headers(&headers);
        let response: Response =
            JsFuture::from(window().fetch_with_str_and_init(path, &request)).await?.unchecked_into();
        Ok::<_, JsValue>((response.ok(), JsFuture::from(response.text()?).await?.as_string().unwrap_or_default()))
    };
    match send.await {
        Ok((true, body)) => Ok(body),
        Ok((false, body)) => Err(parse::<Problem>(&body).map_or(body, |problem| problem.error)),
        Err(_) => Err(UNREACHABLE.into()),
    }
}

pub fn get<T: DeserializeOwned>(path: String, then: impl FnOnce(Result<T, String>) + 'static) {
    spawn_local(async move {
        let body = fetch(&path, RequestInit::new()).await;
        then(body.and_then(|body| parse(&body).ok_or("The reply cannot be read. Reload the page.".into())));
    });
}

/// Sends forms without leaving the page. The feed then shows what they did.
pub fn send_forms_in_place(show_error: impl Fn(Option<String>) + Copy + 'static) {
    window_event_listener(ev::click, |click| {
        // By the second click of a double click, another win's button may be under the pointer.
        let is_on_button = event_target::<web_sys::Element>(&click).closest("button").is_ok_and(|it| it.is_some());
        if click.detail() > 1 && is_on_button {
            click.prevent_default();
        }
    });
    window_event_listener(ev::submit, move |submit| {
        let form = event_target::<HtmlFormElement>(&submit);
        let fields =
            FormData::new_with_form(&form).and_then(|data| UrlSearchParams::new_with_str_sequence_sequence(&data));
        let Ok(fields) = fields else { return };
        // Taking a plan to edit it leads to another page.
        if form.get_attribute("action").as_deref() != Some("act") || fields.has("to_edit") {
            return;
        }
        submit.prevent_default();
        if form.has_attribute("aria-busy") {
            return;
        }
        form.set_attribute("aria-busy", "true").ok();
        let request = RequestInit::new();
        request.set_method("POST");
        request.set_body(&fields);
        spawn_local(async move {
            let result = fetch("act", request).await;
            form.remove_attribute("aria-busy").ok();
            if result.is_ok() {
                form.reset();
            }
            show_error(result.err());
        });
    });
}
