import json

import datasets
import pytest

from hier_hf import InputError, read_records
from hier_hf.tasks import TASKS

from ..support import reader

TASK = TASKS["hag-moe"]
read = reader("hag-moe")
TEXT = "Great screen , awful battery life ."
SCREEN = {"term": "screen", "start": 6, "end": 12, "label": "positive"}
BATTERY = {"term": "battery life", "start": 21, "end": 33, "label": "negative"}

LISTED = [{"term": "screen", "polarity": "positive"}, {"term": "battery life", "polarity": "negative"}]


def opinions(*attributes):
    listed = "".join(f'<Opinion category="X" {text}/>' for text in attributes)
    sentence = f"<sentence><text>{TEXT}</text><Opinions>{listed}</Opinions></sentence>"
    return f"<Reviews><Review><sentences>{sentence}</sentences></Review></Reviews>"


LAYOUTS = {
    "2014.xml": f"""<?xml version="1.0"?><sentences><sentence><text>{TEXT}</text><aspectTerms>
        <aspectTerm term="screen" polarity="positive" from="6" to="12"/>
        <aspectTerm term="battery life" polarity="negative" from="21" to="33"/></aspectTerms>
        <aspectCategories><aspectCategory category="x" polarity="neutral"/></aspectCategories>
        </sentence></sentences>""",
    "2016.xml.gold": opinions(
        'target="screen" polarity="positive" from="6" to="12"',
        'target="battery life" polarity="negative" from="21" to="33"',
    ).replace("<Reviews>", '<Reviews xmlns="urn:example">'),
    "numbers.csv": "Great $T$ , awful battery life .\nscreen\n1\nGreat screen , awful $T$ .\nbattery life\n-1",
    "words.apc": "Great $T$ , awful battery life .\nscreen\nPositive\n\n"
    "Great screen , awful $T$ .\nbattery life\nNegative\n",
    "triplets.txt": f"{TEXT}####[([1], [0], 'POS'), ([4, 5], [3], 'NEG'), ([4, 5], [2], 'NEG')]\n",
    "marked.inference": "Great [B-ASP]screen[E-ASP] , awful [B-ASP]battery life[E-ASP] . $LABEL$ Positive, Negative\n",
    "tags.atepc": "Great O -100\nscreen B-ASP Positive\n, O -100\nawful O -100\nbattery B-ASP Negative\n"
    "life I-ASP Negative\n. O -100\n",
    "terms.txt": f'text,term,polarity\n"{TEXT}",screen,Positive\n"{TEXT}",battery life,negative\n',
    "offsets.tsv": f"Sentence\tTarget\tFrom\tTo\tSentiment\n{TEXT}\tscreen\t6\t12\tPOS \n{TEXT}\t\t21.0\t33.0\tneg\n",
    "ordinal.json": json.dumps(
        [{"text": TEXT, "span": a["term"], "ordinal": 0, "label": a["label"]} for a in (SCREEN, BATTERY)], indent=1
    ),
    "ours.jsonl": json.dumps({"text": TEXT, "aspects": [SCREEN, BATTERY]}),
    "literal.csv": f'raw_text,aspectTerms\n"{TEXT}","{LISTED}"\n',
    "tokens.json": json.dumps(
        [
            {
                "token": TEXT.split(),
                "aspects": [
                    {"term": ["screen"], "from": 1, "to": 2, "polarity": "positive"},
                    {"term": ["battery", "life"], "from": 4, "to": 6, "polarity": "negative"},
                ],
            }
        ]
    ),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_the_same_aspects(write, name):
    records, _ = read(write(name, LAYOUTS[name]))
    assert {record["text"] for record in records} == {TEXT}
    found = [{key: aspect[key] for key in SCREEN} for record in records for aspect in record["aspects"]]
    assert found == [SCREEN, BATTERY]


def test_parquet_and_datasets_give_class_names_for_class_numbers(tmp_path):
    table = datasets.Dataset.from_dict({"text": [TEXT], "aspect": ["screen"], "label": [0]})
    table = table.cast_column("label", datasets.ClassLabel(names=["positive", "negative"]))
    table.to_parquet(tmp_path / "table.bin")
    for location in (table, tmp_path / "table.bin"):
        assert read_records("hag-moe", location).to_list() == [{"text": TEXT, "aspects": [SCREEN]}]


def test_dataset_keeps_keys_that_the_first_record_lacks(write):
    lines = [{"text": "Fine."}, {"id": 7, "text": TEXT, "aspects": [SCREEN]}, {"id": "b", "text": "Good."}]
    dataset = read_records("hag-moe", write("mixed.jsonl", "\n".join(map(json.dumps, lines))))
    assert dataset[1] == {"id": "7", "text": TEXT, "aspects": [SCREEN]}


def test_plain_lines_are_reviews_even_with_commas(write):
    lines = ["Great screen, awful battery", "Good food, bad wine", "review", "Nice view, rude staff"]
    assert read(write("raw.txt", "\n".join(lines)))[0] == [{"text": line} for line in lines]


@pytest.mark.parametrize("with_labels", [True, False])
def test_every_placeholder_is_filled_in_one_example(write, with_labels):
    [record], _ = read(write("tweets.raw", "$T$ is out again , poor $T$\nshaq\n-1"), with_labels)
    label = {"label": "negative"} if with_labels else {}
    assert record == {
        "text": "shaq is out again , poor shaq",
        "aspects": [{"term": "shaq", "start": 0, "end": 4, **label}],
    }


def test_three_line_numbers_mean_what_that_format_defines(write):
    path = write("three.seg", "".join(f"the $T$\nfood\n{label}\n" for label in (-1, 0, 1)))
    assert [TASK.labels_of(record) for record in read(path)[0]] == [["negative"], ["neutral"], ["positive"]]
    assert TASK.labels_of(read(path, labels={0: "negative"})[0][1]) == ["negative"]


def test_repeated_implicit_and_conflicting_aspects_are_counted(write):
    screen, battery = 'target="screen" from="6" to="12"', 'target="battery life" from="21" to="33"'
    xml = opinions(
        *[f'{screen} polarity="positive"'] * 2,
        f'{battery} polarity="negative"',
        f'{battery} polarity="neutral"',
        'target="NULL" polarity="positive" from="0" to="80"',
        'target="Great" polarity="conflict" from="0" to="5"',
        'polarity="positive"',
    )
    [record], counts = read(write("2016.xml", xml), find_conflicts=False)
    assert record["aspects"] == [SCREEN]
    assert counts == {
        "repeats of a span merged": 1,
        "spans listed with different labels dropped": 1,
        "implicit (NULL) aspects dropped": 1,
        "aspects labelled conflict dropped": 1,
        "opinions about a category, with no aspect term, dropped": 1,
    }


@pytest.mark.parametrize("labels", [[0, 1], [0, 1, 2]])
def test_numbers_in_a_table_need_a_mapping(write, labels):
    path = write("numbers.csv", "text,aspect,label\n" + "".join(f"the food,food,{label}.0\n" for label in labels))
    with pytest.raises(InputError, match=r"row 2: the label 0 is ambiguous.*--set 'data.labels=\{0: negative"):
        read(path)
    names = {0: "negative", "1": "pos", 2: "neutral"}
    assert list(TASK.count_labels(read(path, labels=names)[0])) == ["negative", "positive", "neutral"][: len(labels)]
    assert len(read(path, with_labels=False)[0]) == len(labels)


def test_columns_can_be_named(write):
    path = write("own.txt", f"Remark;About;Feeling\n{TEXT};screen;good\n")
    with pytest.raises(InputError, match=r'no text column among "About", "Feeling".*data.columns.text'):
        read(write("bare.txt", "About;Feeling\nscreen;good\n"))
    columns = {"text": "remark", "aspect": "About", "label": "Feeling"}
    assert read(path, columns=columns, labels={"Good": "positive"})[0] == [{"text": TEXT, "aspects": [SCREEN]}]
    with pytest.raises(InputError, match='Did you mean "Feeling"'):
        read(path, columns={**columns, "label": "Feelings"})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "text,aspect,label\nGood food.,food,pos\nWe paid far too much.,price,negative\n",
            'bad.txt, row 3: aspect "price" is not in the text. Give a span of the text, or its offsets.',
        ),
        ("text,aspect,label\nGood food.,food,postive\n", 'bad.txt, row 2: .*"postive".*Did you mean "positive"'),
        ("text,aspect,label\nGood food.,,positive\n", "row 2: an aspect is empty"),
        ("text,term,span\nGood food.,food,food\n", '"term" and "span" could both be the aspect'),
        ("text,topic,label\nGood food.,food,positive\n", "no aspect column"),
        ("the $T$\nfood\n1\nthe $T$\nwine\nthe $T$\ntea\n1\n", "line 4 must start three lines"),
        ("good food####[([5], [0], 'POS')]", "line 1: an aspect covers tokens 5 to 6, of 2"),
        ("good food####[([1], 'POS')]", "line 1: it must read"),
        ("<sentences><sentence>", "not well formed"),
        ("<html><p>hello</p></html>", "XML without <sentence>"),
        ('<!DOCTYPE s [<!ENTITY e "x">]><s><sentence><text>&e;</text></sentence></s>', "entity &e;"),
        ("", "holds no records"),
    ],
)
def test_bad_file_gets_its_place_cause_and_mend(write, content, message):
    with pytest.raises(InputError, match=message):
        read(write("bad.txt", content))


@pytest.mark.parametrize(
    ("name", "records", "positive", "negative", "neutral"),
    [
        ("semeval14_xml/Restaurants_Train_v2.xml", 3041, 2164, 805, 633),
        ("semeval14_xml/Restaurants_Test_Gold.xml", 800, 728, 196, 196),
        ("semeval14_xml/Laptop_Train_v2.xml", 3045, 987, 866, 460),
        ("semeval14_xml/Laptops_Test_Gold.xml", 800, 341, 128, 169),
        ("semeval14_seg/Restaurants_Train.xml.seg", 3608, 2164, 807, 637),
        ("semeval14_seg/Restaurants_Test_Gold.xml.seg", 1120, 728, 196, 196),
        ("semeval14_seg/Laptops_Train.xml.seg", 2328, 994, 870, 464),
        ("semeval14_unlabelled", 1600, 0, 0, 0),
        ("mams_atsa/train.xml", 4297, 3380, 2764, 5042),
        ("mams_atsa/val.xml", 500, 403, 325, 604),
        ("mams_atsa/test.xml", 500, 400, 329, 607),
        ("twitter_acl14/train.raw", 6248, 1561, 1560, 3127),
        ("twitter_acl14/test.raw", 692, 173, 173, 346),
        ("pyabsa_formats/Laptops_Test_Gold.xml.seg", 638, 341, 128, 169),
        ("pyabsa_formats/Laptops_Test_Gold.xml.seg.inference", 638, 341, 128, 169),
        ("pyabsa_formats/Laptops_Test_Gold.xml.seg.atepc", 638, 341, 128, 169),
        ("pyabsa_formats/dev.txt.dat.apc", 3638, 2650, 661, 327),
        ("token_json_14lap/Test.json", 411, 341, 128, 169),
        ("instructabsa_csv/Laptops_Test.csv", 800, 341, 128, 169),
    ],
)
def test_real_file_gives_its_published_counts(real_data, name, records, positive, negative, neutral):
    reviews, _ = read(real_data / "absa" / name)
    labels = TASK.count_labels(reviews)
    assert (len(reviews), labels["positive"], labels["negative"], labels["neutral"]) == (
        records,
        positive,
        negative,
        neutral,
    )


@pytest.mark.parametrize(
    ("name", "aspects", "implicit"),
    [
        ("semeval16_xml/ABSA16_Restaurants_Train_SB1_v2.xml", 1743 - 29, 627),
        ("semeval16_xml/EN_REST_SB1_TEST.xml.gold", 612 - 11, 209),
        ("aste_v2_14lap/train_triplets.txt", 1281, None),
        ("aste_v2_14lap/test_triplets.txt", 463, None),
    ],
)
def test_real_file_with_repeated_spans_gives_its_distinct_ones(real_data, name, aspects, implicit):
    reviews, counts = read(real_data / "absa" / name)
    assert (TASK.count_labels(reviews).total(), counts.get("implicit (NULL) aspects dropped")) == (aspects, implicit)


def test_real_file_of_categories_gives_its_published_counts(real_data):
    reviews, _ = read(real_data / "absa/categories/mams_acsa/test.xml")
    assert (len(reviews), TASK.count_labels(reviews)) == (400, {"positive": 245, "negative": 263, "neutral": 393})
    reviews, _ = read(real_data / "absa/semeval16_xml/EN_LAPT_SB1_TEST_.xml.gold")
    assert (len(reviews), {key for review in reviews for key in review}) == (808, {"id", "text", "categories"})
