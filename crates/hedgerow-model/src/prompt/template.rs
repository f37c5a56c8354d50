//! Choosing among a model's chat templates as transformers does.

use hf_chat_template::{ChatTemplate, ChatTemplateField, NamedTemplate, RenderInput, TokenizerConfig};

use crate::{Error, Result};

const DEFAULT: &str = "default";
const TOOL_USE: &str = "tool_use";

/// The default chat template, and the one for conversations with tools if the model has another.
pub(crate) struct Templates {
    default: ChatTemplate,
    /// One that does not compile matters only once there are tools.
    tool_use: Option<std::result::Result<ChatTemplate, String>>,
    default_source: String,
    tool_source: Option<String>,
}

impl Templates {
    /// Puts templates that were stored apart in the form that `tokenizer_config.json` has for them.
    pub(crate) fn field(default: String, tool_use: Option<String>) -> ChatTemplateField {
        let named = [(DEFAULT, Some(default)), (TOOL_USE, tool_use)].into_iter();
        let named = named.filter_map(|(name, template)| Some(NamedTemplate { name: name.into(), template: template? }));
        ChatTemplateField::Named(named.collect())
    }

    pub(super) fn new(config: &TokenizerConfig) -> std::result::Result<Self, String> {
        let default = ChatTemplate::from_tokenizer_config(config)
            .map_err(|error| format!("no usable chat template ({error}); use an instruction-tuned model"))?;
        let (default_source, tool_source) = match &config.chat_template {
            Some(ChatTemplateField::Single(source)) => (Some(source), None),
            Some(ChatTemplateField::Named(all)) => {
                let find = |name| all.iter().find(|named| named.name == name).map(|named| &named.template);
                (find(DEFAULT).or(all.first().map(|only| &only.template)), find(TOOL_USE))
            }
            None => (None, None),
        };
        let tool_use = tool_source.map(|source| {
            ChatTemplate::from_template_and_config(source, config)
                .map_err(|error| format!("the {TOOL_USE} chat template is not usable ({error})"))
        });
        let default_source = default_source.map_or_else(String::new, |source| source.replace("\r\n", "\n"));
        Ok(Self { default, tool_use, default_source, tool_source: tool_source.cloned() })
    }

    pub(super) fn render(&self, input: &RenderInput) -> Result<String> {
        let template = match &self.tool_use {
            Some(template) if !input.tools.is_empty() => template.as_ref().map_err(Error::prompt)?,
            _ => &self.default,
        };
        template.render(input).map_err(Error::prompt)
    }

    pub(crate) fn default_source(&self) -> &str {
        &self.default_source
    }

    /// Whether any of the templates holds `text`.
    pub(crate) fn mention(&self, text: &str) -> bool {
        self.tool_source.iter().chain([&self.default_source]).any(|source| source.contains(text))
    }
}
