//! A negative control whose fault is only words gets its patch from a seat other than the builder's.

use conclave_protocol::*;

use crate::{State, Verdict};

const ATTEMPTS: usize = 2;

impl State {
    pub(crate) fn ask_for_faults(&mut self, id: WinId, controls: Vec<usize>) {
        let Some(win) = self.wins.get_mut(&id) else { return };
        win.judged_at = None;
        for control in controls {
            match win.faults.iter_mut().find(|fault| fault.control == control) {
                Some(fault) => {
                    fault.complaints.extend(fault.made.take().map(|_| "It does not fit the delivered code.".into()))
                }
                None => win.faults.push(Fault { control, ..Fault::default() }),
            }
        }
    }

    pub(crate) fn waits_for_faults(&self) -> bool {
        self.next_to_prove().is_some_and(|win| win.faults.iter().any(|fault| fault.made.is_none()))
    }

    pub(crate) fn seat_saboteurs(&mut self) {
        let wanted = self.next_to_prove().map(|win| win.id);
        self.stop_sessions(
            Stop::Unneeded,
            |session| matches!(session.task, Task::Fault(win, _) if Some(win) != wanted),
        );
        let Some(win) = self.next_to_prove().filter(|_| self.waits_for_faults() && !self.shutting_down).cloned() else {
            return;
        };
        let builders = self.lane(&win.lane).map(|lane| lane.builders.clone()).unwrap_or_default();
        // It needs tools. Where no other model has them, a fresh process of the builder's own does it.
        let others = self
            .config
            .reviewer_seats(&builders)
            .into_iter()
            .chain(self.config.builders().map(|it| self.config.seat(it)));
        let mut seats: Vec<_> = others.filter(|seat| seat.has_tools()).collect();
        seats.sort_by_key(|seat| {
            builders.iter().any(|builder| (&builder.member, &builder.model) == (&seat.member, &seat.model))
        });
        for (index, fault) in win.faults.iter().enumerate() {
            if let Some(complaint) = fault.complaints.get(ATTEMPTS - 1) {
                let verdict =
                    Verdict::NotChecked(format!("no fault could be made for a negative control. {complaint}"));
                return self.judge(win.id, win.proof.clone(), verdict);
            }
            let has_money = self.out_of_money(Task::Fault(win.id, fault.control)).is_none();
            let is_due = fault.made.is_none() && fault.session.is_none_or(|id| self.session(id).is_none());
            match seats.iter().find_map(|seat| self.usable(seat)).filter(|_| has_money) {
                Some(seat) if is_due => {
                    let session = Some(
                        self.consult(Task::Fault(win.id, fault.control), Seat { name: "saboteur".into(), ..seat }),
                    );
                    self.wins.entry(win.id).and_modify(|win| win.faults[index].session = session);
                }
                None if is_due && self.run.phase != Phase::Running => {
                    return self.judge(
                        win.id,
                        win.proof.clone(),
                        Verdict::NotChecked("the run ended before its controls were tried".into()),
                    );
                }
                _ => {}
            }
        }
    }

    pub(crate) fn fault_made(&mut self, id: WinId, control: usize, made: Result<Trees, String>) {
        let faults = self.wins.get_mut(&id).into_iter().flat_map(|win| &mut win.faults);
        for fault in faults.filter(|fault| fault.control == control && fault.made.is_none()) {
            match made.clone() {
                Ok(trees) => fault.made = Some(trees),
                Err(complaint) => fault.complaints.push(show::clip(&complaint, 500)),
            }
        }
    }
}
