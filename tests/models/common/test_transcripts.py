import pytest
from hypothesis import given
from hypothesis import strategies as st

from hier_hf.models.common.conversations import check_conversation


def said(text):
    messages = check_conversation(text, 1000, 10**6)["messages"]
    return [(one.get("speaker", one.get("role")), one.get("time"), one["text"]) for one in messages]


@pytest.mark.parametrize(
    ("text", "times"),
    [
        ("Agent: Hi\nCustomer: At 10:30?", None),
        ("Agent:Hi\r\n\r\nCustomer:At 10:30?\r\n", None),
        ("**Agent:** Hi\n**Customer**: At 10:30?", None),
        ("Agent：Hi\nCustomer：At 10:30?", None),
        ("Agent:\nHi\n\nCustomer:\nAt 10:30?", None),
        ("<Agent> Hi\n\n<Customer> At 10:30?", None),
        ("[10:02] <Agent> Hi\n[10:03] <Customer> At 10:30?", "10:02,10:03"),
        ("Agent (10:02): Hi\nCustomer (10:03): At 10:30?", "10:02,10:03"),
        ("Agent (10:02):\nHi\nCustomer [10:03]:\nAt 10:30?", "10:02,10:03"),
        ("[10:02 AM] Agent: Hi\n[12:03 PM] Customer: At 10:30?", "10:02,12:03"),
        ("(12:02:05 am) Agent: Hi\n(2:03:00 pm) Customer: At 10:30?", "00:02:05,14:03:00"),
        ("10:02:00 From Agent to Everyone:\n\tHi\n10:03:00\t From Customer : At 10:30?", "10:02:00,10:03:00"),
        ("00:00:05\nAgent: Hi\n\n00:00:09\nCustomer: At 10:30?", "00:00:05,00:00:09"),
        ("Agent  10:02 PM\nHi\n2 replies\n\nCustomer  10:03 PM\nAt 10:30? (edited)", "22:02,22:03"),
        ("Agent\n  10:02\nHi\n\n\nCustomer\n:palm_tree:\n  10:03\nAt 10:30?", "10:02,10:03"),
        ("Agent\nAPP  10:02 AM\nHi\nCustomer\n  10:03 AM\nAt 10:30?", "10:02,10:03"),
        ("Agent [10:02 AM]\nHi\nCustomer [10:03 AM]\nAt 10:30?", "10:02,10:03"),
        ("Agent 10:02 AM\nHi\nCustomer 10:03 AM\nAt 10:30?", "10:02,10:03"),
        ("[10:02 AM] Agent\nHi\n[10:03 AM] Customer\nAt 10:30?", "10:02,10:03"),
        ("Agent — Yesterday at 9:02 PM\nHi\nCustomer\nBOT\n — Today at 9:03 AM\nAt 10:30?", "21:02,09:03"),
    ],
)
@pytest.mark.filterwarnings("ignore:In a transcript")
def test_pasted_transcript_gives_its_speakers_and_times(text, times):
    first, second = times.split(",") if times else (None, None)
    assert said(text) == [("Agent", first, "Hi"), ("Customer", second, "At 10:30?")]


@pytest.mark.parametrize(
    "opening",
    [
        "14/03/2024, 18:30 - Ann:",
        "3/14/24, 6:30\u202fPM - Ann:",
        "[3/14/24, 6:30 PM] ~\u202fAnn:",
        "14/3/2024 6:30 p.\xa0m. - Ann:",
        "14.03.24, 6:30 nachm. - Ann:",
        "14-03-2024 18:30 - Ann:",
        "14.3.2024 klo 18.30 - Ann:",
        "14/03/2024 à 18:30 - Ann :",
        "14/03/24 18.30 - Ann:",
        "2024/3/14 下午6:30 - Ann:",
        "2024. 3. 14. 오후 6:30 - Ann:",
        "١٤\u200f/٣\u200f/٢٠٢٤، ٦:٣٠ م - Ann:",
        "[18:30, 14/03/2024] Ann:",
        "2024-03-14 18:30 Ann:",
        "Ann — 03/14/2024 6:30 PM\n",
        "Ann, [14 Mar 2024 at 18:30]:\n",
        "[14-Mar-24 06:30 PM] Ann\n",
    ],
)
def test_dates_of_many_locales_become_one_spelling(opening):
    assert said(f"{opening} Hi\nTo bring: tape\n{opening} Bye") == [
        ("Ann", "2024-03-14 18:30", text) for text in ("Hi\nTo bring: tape", "Bye")
    ]


def test_further_messages_in_a_window_keep_their_speaker_and_half_of_day():
    assert said("Ann  2:02 PM\nHi\n2:03\nThere?\n[2:04 PM]Hello\nBo  2:05 PM\nUntil 10:30") == [
        ("Ann", "14:02", "Hi"),
        ("Ann", "14:03", "There?"),
        ("Ann", "14:04", "Hello"),
        ("Bo", "14:05", "Until 10:30"),
    ]


def test_unclear_order_of_day_and_month_follows_the_nearest_days_and_is_said():
    with pytest.warns(UserWarning, match="month-first by a guess"):
        times = [time for _, time, _ in said("03/01/24, 09:00 - Ann: a\n03/02/24, 09:00 - Bo: b")]
    assert times == ["2024-03-01 09:00", "2024-03-02 09:00"]


@pytest.mark.parametrize("text", ["Note: buy milk", "See https://example.org\nat 10:30", "Lunch (12:30)", "10:30"])
def test_other_text_stays_one_message(text):
    assert said(text) == [(None, None, text)]


def test_several_lines_without_speakers_are_one_message_and_that_is_said():
    with pytest.warns(UserWarning, match="read as one message"):
        assert len(said("Hi\nHello\nBye")) == 1


def test_words_before_the_first_speaker_are_kept():
    assert said("Call 7\nSmith, Bob: Hi\nAnn: Yes") == [
        (None, None, "Call 7"),
        ("Smith, Bob", None, "Hi"),
        ("Ann", None, "Yes"),
    ]


WORDS = st.lists(st.sampled_from(["tea", "Café", "😀", "10", "so,", "why?", "(x)", "-", "a/b"]), min_size=1, max_size=6)
TURNS = st.tuples(
    st.sampled_from(["Ann", "bo_1", "Dr Cy Lee", "Smith, Bob", "李"]), st.lists(WORDS, min_size=1, max_size=3)
)


@pytest.mark.parametrize(
    "style",
    [
        "{0}: {1}",
        "{0} (18:30): {1}",
        "[6:30 PM] {0}: {1}",
        "14/03/2024, 18:30 - {0}: {1}",
        "{0}  6:30 PM\n{1}",
        "{0} — Today at 18:30\n{1}",
    ],
)
@given(turns=st.lists(TURNS, min_size=2, max_size=6), gap=st.sampled_from(["\n", "\r\n", "\n\n"]))
def test_what_is_written_in_a_style_reads_back(style, turns, gap):
    written = [(speaker, "\n".join(map(" ".join, lines))) for speaker, lines in turns]
    assert [(speaker, text) for speaker, _, text in said(gap.join(style.format(*turn) for turn in written))] == written
