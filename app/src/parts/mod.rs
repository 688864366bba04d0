//! Pieces that several pages share.

pub mod answer;
pub mod asks;
pub mod chart;
pub mod controls;
pub mod dean;
pub mod diff;
pub mod evidence;
pub mod feed;
pub mod figures;
pub mod idea;
pub mod lane_card;
pub mod message;
pub mod offers;
pub mod prose;
pub mod since;
pub mod transcript;
pub mod win_card;
