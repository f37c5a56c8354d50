//! Python's way of writing a list of strings, which is how pandas saves one in a cell of CSV.

use std::str::Chars;

/// The strings of `['a', "b"]`, or of NumPy's `['a' "b"]`. A missing value, `nan` or `None`, is an empty string.
pub(crate) fn strings(text: &str) -> Option<Vec<String>> {
    let mut letters = text.trim().strip_prefix('[')?.strip_suffix(']')?.chars();
    let mut strings = Vec::new();
    while let Some(quote) = letters.find(|letter| *letter != ',' && !letter.is_whitespace()) {
        if !matches!(quote, '\'' | '"') {
            let rest = match quote {
                'n' => letters.as_str().strip_prefix("an")?,
                'N' => letters.as_str().strip_prefix("one")?,
                _ => return None,
            };
            letters = rest.chars();
            strings.push(String::new());
            continue;
        }
        let mut string = String::new();
        loop {
            match letters.next()? {
                letter if letter == quote => break,
                '\\' => string.push(escaped(&mut letters)?),
                letter => string.push(letter),
            }
        }
        strings.push(string);
    }
    Some(strings)
}

fn escaped(letters: &mut Chars) -> Option<char> {
    let digits = match letters.next()? {
        'n' => return Some('\n'),
        'r' => return Some('\r'),
        't' => return Some('\t'),
        letter @ ('\\' | '\'' | '"') => return Some(letter),
        'x' => 2,
        'u' => 4,
        'U' => 8,
        _ => return None,
    };
    let code = (0..digits).try_fold(0, |code, _| Some(code << 4 | letters.next()?.to_digit(16)?))?;
    Some(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_missing_value_keeps_its_place() {
        assert_eq!(super::strings("['a', nan, None, 'b']").unwrap(), ["a", "", "", "b"]);
        assert_eq!(super::strings("[note]"), None);
    }
}
