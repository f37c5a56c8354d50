"""The text that the tokenizers learn from and the models read."""

PASSAGE = (
    "The old hedge runs for 1250 metres between the mill and the north field. Hawthorn makes up most of it, with "
    "hazel, holly and a few oaks that nobody planted. Every twelve years the stems are cut most of the way through, "
    "bent over and woven between stakes, and by the next summer they've grown too thick for a lamb to pass.\n\n"
    "Wrens nest low in the thorns, and the thrushes come for the berries when the weather turns. In 2019 a count "
    "found 37 kinds of bird there, and the farmer's daughter says that she has since heard two more."
)

# Repeated so that digits, white space, JSON and non-ASCII text win merges: a wrong split then changes the ids.
_AWKWARD = 'user assistant system {"name": "café", "type": 1250}, 2019 生垣 it\'s\r\n\n\n    the\n  <|a|>.\n'

CORPUS = [PASSAGE, *[_AWKWARD] * 4]

# In every byte-level vocabulary but the result of no merge, so that only `ignore_merges` can produce it.
UNMERGED_WORD = "Ġblackthorn"

QUESTION = (
    "A hedge of hawthorn and hazel runs along the north side of my field. It has grown tall and thin, and the sheep "
    "now push through the gaps at the bottom. In which season should I cut it, and what should I plant in the gaps?"
)
