//! serde's `rename_all` rules, which decide the name that a field or a variant is saved under.

/// What a name belongs to. serde takes fields to be in snake case and variants in Pascal case.
#[derive(Clone, Copy, PartialEq)]
pub enum Named {
    Field,
    Variant,
}

/// Applies a rule such as `camelCase` to a name.
pub fn apply(rule: &str, name: &str, named: Named) -> String {
    let pascal = match named {
        Named::Field => snake_to_pascal(name),
        Named::Variant => name.to_owned(),
    };
    let snake = match named {
        Named::Field => name.to_owned(),
        Named::Variant => pascal_to_snake(name),
    };
    match rule {
        "lowercase" if named == Named::Variant => name.to_ascii_lowercase(),
        "UPPERCASE" => name.to_ascii_uppercase(),
        "PascalCase" => pascal,
        "camelCase" => with_first_letter(&pascal, char::to_ascii_lowercase),
        "SCREAMING_SNAKE_CASE" => snake.to_ascii_uppercase(),
        "kebab-case" => snake.replace('_', "-"),
        "SCREAMING-KEBAB-CASE" => snake.to_ascii_uppercase().replace('_', "-"),
        _ => snake,
    }
}

fn snake_to_pascal(name: &str) -> String {
    name.split('_')
        .map(|word| with_first_letter(word, char::to_ascii_uppercase))
        .collect()
}

fn pascal_to_snake(name: &str) -> String {
    let mut snake = String::new();
    for letter in name.chars() {
        if letter.is_uppercase() && !snake.is_empty() {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase());
    }
    snake
}

fn with_first_letter(word: &str, change: fn(&char) -> char) -> String {
    let mut letters = word.chars();
    match letters.next() {
        Some(first) => format!("{}{}", change(&first), letters.as_str()),
        None => String::new(),
    }
}
