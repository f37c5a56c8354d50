//! A row that is one case: hedgerow's own, RAGAS's or DeepEval's.

use serde_json::Value;

use crate::rows::{items, missing, text};
use crate::{Case, Error, Fields, Passage, json, python, table};

/// What one tool calls the parts of a case. Of several names, the first that is there wins.
struct Dialect {
    question: &'static str,
    context: &'static [&'static str],
    response: &'static [&'static str],
    id: &'static [&'static str],
}

const OWN: Dialect = Dialect { question: "question", context: &["context"], response: &["response"], id: &["id"] };
const RAGAS: Dialect = Dialect { question: "user_input", context: &["retrieved_contexts"], ..OWN };
const RAGAS_0_1: Dialect = Dialect { context: &["contexts"], response: &["response", "answer"], ..OWN };
/// Its `context` is the ideal one, which stands in only where nothing was retrieved.
const DEEPEVAL: Dialect = Dialect {
    question: "input",
    context: &["retrieval_context", "retrievalContext", "context"],
    response: &["actual_output", "actualOutput", "response"],
    id: &["id", "name"],
};
const DIALECTS: [Dialect; 4] = [OWN, RAGAS, RAGAS_0_1, DEEPEVAL];
/// RAGAS names its passages in a list of their own.
const CONTEXT_IDS: &str = "retrieved_context_ids";

/// Whether the row has both a question and a context.
pub(crate) fn is_whole(row: &Fields) -> bool {
    DIALECTS.iter().any(|dialect| dialect.fits(row))
}

/// Whether the row was meant as a case, so that its error should name the missing field.
pub(crate) fn is_meant(row: &Fields) -> bool {
    row.has(&["question", "user_input", "actual_output", "actualOutput"])
        || DIALECTS.iter().any(|dialect| row.has(dialect.context))
}

/// The row, with an empty question if it has none.
pub(crate) fn with_question(mut row: Fields) -> Fields {
    if !row.has(&DIALECTS.map(|dialect| dialect.question)) {
        row.0.insert(OWN.question.into(), "".into());
    }
    row
}

impl Dialect {
    fn fits(&self, row: &Fields) -> bool {
        row.has(&[self.question]) && row.has(self.context)
    }

    fn of(row: &Fields) -> &'static Self {
        let whole = DIALECTS.iter().find(|dialect| dialect.fits(row));
        whole.or_else(|| DIALECTS.iter().find(|dialect| row.has(&[dialect.question]))).unwrap_or(&OWN)
    }
}

/// The rows of `text` if it is CSV of cases, with the lists in their context cells read.
pub(crate) fn table_rows(text: &str) -> Option<Vec<(usize, Result<Value, Error>)>> {
    let contexts: Vec<_> = DIALECTS.iter().flat_map(|dialect| dialect.context).copied().collect();
    let mut rows = table::rows_under(text, &[&DIALECTS.map(|dialect| dialect.question), &contexts])?;
    let holds_list =
        |name: &str| contexts.iter().chain([&CONTEXT_IDS, &"culprits"]).any(|list| list.eq_ignore_ascii_case(name));
    let cells = rows.iter_mut().filter_map(|(_, row)| row.as_mut().ok()?.as_object_mut()).flatten();
    for (_, cell) in cells.filter(|(name, _)| holds_list(name.trim())) {
        let list = json::embedded(cell).filter(Value::is_array);
        if let Some(list) = list.or_else(|| python::strings(cell.as_str()?).map(Value::from)) {
            *cell = list;
        }
    }
    Some(rows)
}

/// The case in `row`, named `unnamed` unless it has an id.
pub(crate) fn read(unnamed: &str, mut row: Fields) -> Result<Case, Error> {
    let dialect = Dialect::of(&row);
    let id = row.label(dialect.id).unwrap_or_else(|| unnamed.into());
    // An id that is no string is refused, not passed over.
    row.text("id")?;
    let question = row.text(dialect.question)?.ok_or_else(|| missing("the case", dialect.question))?;
    let is_retrieved = row.has(&DEEPEVAL.context[..2]) && dialect.question == DEEPEVAL.question;
    let mut context = match row.first(dialect.context)?.ok_or_else(|| missing("the case", dialect.context[0]))? {
        // DeepEval saves a list to CSV and JSON Lines by joining it.
        Value::String(joined) if is_retrieved => passages(joined.split('|').map(Value::from))?,
        Value::String(text) => vec![Passage::document("0", text)],
        Value::Array(items) => passages(items)?,
        _ => return Err(Error::Invalid(format!("{:?} must be a string or a list", dialect.context[0]))),
    };
    let ids = items(row.value(CONTEXT_IDS)?).into_iter().filter_map(text).collect::<Vec<_>>();
    if ids.len() == context.len() {
        context.iter_mut().zip(ids).for_each(|(passage, id)| passage.id = id);
    }
    let culprits = row.value("culprits")?.and_then(|list| items(Some(list)).into_iter().map(text).collect());
    let response = dialect.response.iter().find_map(|name| row.text(name).transpose()).transpose()?;
    let case = Case { id, question, context, response, culprits, ..Case::default() };
    case.check()?;
    Ok(case)
}

fn passages(items: impl IntoIterator<Item = Value>) -> Result<Vec<Passage>, Error> {
    items.into_iter().enumerate().map(passage).collect()
}

fn passage((index, item): (usize, Value)) -> Result<Passage, Error> {
    let owner = format!("item {index} of the context");
    let (id, text) = match item {
        Value::String(text) => (None, Some(text)),
        Value::Object(fields) => {
            let mut fields = Fields(fields);
            (fields.text("id")?, fields.text("text")?)
        }
        _ => return Err(Error::Invalid(format!("{owner} must be a string, or an object with \"text\""))),
    };
    Ok(Passage::chunk(id.unwrap_or_else(|| index.to_string()), text.ok_or_else(|| missing(&owner, "text"))?))
}
