//! A model's Markdown, as far as reading needs: headings, code, tables and bold. It makes no link and no picture,
//! and all else stays as it was typed.

use conclave_protocol::show;
use leptos::prelude::*;

pub fn prose(text: &str) -> AnyView {
    let (mut parts, mut lines) = (Vec::new(), text.split_inclusive('\n').peekable());
    while let Some(line) = lines.next() {
        let (rest, title) = (line.trim().trim_start_matches('`'), line.trim_start_matches('#').strip_prefix(' '));
        let fence = &line.trim()[..line.trim().len() - rest.len()];
        parts.push(match title.filter(|_| line.starts_with('#')) {
            Some(title) => view! { <b class="heading">{spans(title)}</b> }.into_any(),
            None if fence.len() >= 3 && !rest.contains('`') => {
                let code: String = lines.by_ref().take_while(|line| line.trim() != fence).collect();
                view! { <pre tabindex="0">{code.trim_matches('\n').to_owned()}</pre> }.into_any()
            }
            None if is_a_row(line) && lines.next_if(|next| show::is_under_headings(next)).is_some() => {
                table(line, std::iter::from_fn(|| lines.next_if(|next| is_a_row(next))))
            }
            None => spans(line),
        });
    }
    view! { <div class="keep-lines prose">{parts}</div> }.into_any()
}

fn is_a_row(line: &str) -> bool {
    line.trim_start().starts_with('|')
}

fn table<'a>(headings: &str, rows: impl Iterator<Item = &'a str>) -> AnyView {
    let headings = show::cells(headings).iter().map(|cell| view! { <th>{spans(cell)}</th> }).collect_view();
    let cells = |row| show::cells(row).iter().map(|cell| view! { <td>{spans(cell)}</td> }).collect_view();
    let rows = rows.map(|row| view! { <tr>{cells(row)}</tr> }).collect_view();
    view! { <div class="wide" tabindex="0"><table><thead><tr>{headings}</tr></thead><tbody>{rows}</tbody></table></div> }
        .into_any()
}

fn spans(mut text: &str) -> AnyView {
    let mut parts = Vec::new();
    while let Some((before, mark, inside, after)) = first_span(text) {
        let (before, inside) = (words(before), inside.to_owned());
        parts.push(match mark {
            "`" => view! { {before}<code>{inside}</code> }.into_any(),
            _ => view! { {before}<b>{spans(&inside)}</b> }.into_any(),
        });
        text = after;
    }
    view! { {parts} {words(text)} }.into_any()
}

/// The server renders an empty text as a space.
fn words(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.into())
}

/// Only a mark that opens a word counts, so that `2**n` and `src/**` stay as they are.
fn first_span(text: &str) -> Option<(&str, &str, &str, &str)> {
    let opening = |at: usize| Some((at, ["`", "**"].into_iter().find(|mark| text[at..].starts_with(mark))?));
    let (at, mark) = text.match_indices(['`', '*']).find_map(|(at, _)| opening(at))?;
    let (before, (inside, after)) = (&text[..at], text[at + mark.len()..].split_once(mark)?);
    let opens = !before.ends_with(|c: char| c.is_alphanumeric() || c == '/') && !inside.starts_with(' ');
    (opens && !inside.is_empty()).then_some((before, mark, inside, after))
}
