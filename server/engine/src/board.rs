//! Writing on the board. A post is one line, so none can pass for another.

use conclave_protocol::*;

use crate::lanes::{NUDGES, bring_news};
use crate::state::checked_line;
use crate::{Refusal, State};

const MAX_POST_CHARS: usize = 4000;
const PINGS_A_SESSION: u32 = 3;

/// A line that somebody has typed into COORD.md.
#[derive(Clone, Debug)]
pub struct TypedLine {
    pub section: Section,
    pub line: String,
    pub at: Option<Time>,
    pub sender: String,
    pub text: String,
}

impl State {
    pub(crate) fn post(&mut self, sender: &str, section: Section, text: &str, win: Option<WinId>) {
        self.write_post(sender, section, text, win, section == Section::Pings);
    }

    /// A post in another section that the Pope should hear of all the same.
    pub(crate) fn post_and_ping(&mut self, sender: &str, section: Section, text: &str, win: Option<WinId>) {
        self.write_post(sender, section, text, win, true);
    }

    pub(crate) fn write_post(&mut self, sender: &str, section: Section, text: &str, win: Option<WinId>, is_ping: bool) {
        let post = Post { win, is_ping, ..self.new_post(sender, section, text) };
        if is_ping {
            self.ids.ping = post.id;
        }
        self.history.push(Event::Post(post.into()));
    }

    fn new_post(&mut self, sender: &str, section: Section, text: &str) -> Post {
        let (id, run, at) = (self.ids.post.take_next(), self.run.board(), self.now);
        let (sender, text) = (sender.into(), show::one_line(text));
        Post { id, run, at, section, sender, text, win: None, is_ping: false, typed: None, is_withdrawn: false }
    }

    /// A decision that is made between two runs is for the next.
    fn written_by_hand(&mut self, sender: &str, section: Section, text: &str) -> Post {
        let post = self.new_post(sender, section, text);
        let is_for_the_next = section == Section::Decisions && self.run.phase == Phase::Ended;
        Post { run: RunId(post.run.0 + u32::from(is_for_the_next)), ..post }
    }

    /// The Pope's own ping has been sent by the time that it is posted.
    pub(crate) fn post_text(
        &mut self,
        sender: &str,
        section: Section,
        text: &str,
        is_a_seats: bool,
    ) -> Result<(), Refusal> {
        let (text, sender) = (checked_line(text, "post", MAX_POST_CHARS)?, checked_line(sender, "sender", 40)?);
        if sender.eq_ignore_ascii_case(ENGINE) || sender.contains(':') {
            return Err(Refusal::Invalid(format!("`{sender}` cannot be a sender's name.")));
        }
        let is_ping = section == Section::Pings && is_a_seats;
        if let Some(lane) = self.lane_mut(&sender).filter(|_| is_ping) {
            if lane.pings >= PINGS_A_SESSION {
                return Err(Refusal::Conflict(format!(
                    "A session may ping {PINGS_A_SESSION} times. Post to Requests instead."
                )));
            }
            lane.pings += 1;
        }
        match section {
            Section::Decisions => {
                let post = self.written_by_hand(&sender, section, &text);
                self.history.push(Event::Post(post.into()));
            }
            _ => self.write_post(&sender, section, &text, None, is_ping),
        }
        self.heed(&sender, section, &text);
        Ok(())
    }

    fn heed(&mut self, sender: &str, section: Section, text: &str) {
        if section == Section::Decisions {
            self.lanes.iter_mut().for_each(bring_news);
        } else if section == Section::Requests && self.lane(sender).is_none_or(|lane| lane.nudges < NUDGES) {
            self.tell_dean(format!("{sender} requests: {text}"));
        }
    }

    pub(crate) fn edit_board(&mut self, added: Vec<TypedLine>, withdrawn: Vec<Post>) {
        for TypedLine { section, line, at, sender, text } in added {
            let post = self.written_by_hand(&sender, section, &show::clip(&text, MAX_POST_CHARS));
            self.heed(&sender, section, &post.text);
            self.history.push(Event::Post(Post { at: at.unwrap_or(post.at), typed: Some(line), ..post }.into()));
        }
        self.history.extend(withdrawn.into_iter().map(|post| Event::Post(Post { is_withdrawn: true, ..post }.into())));
    }
}
