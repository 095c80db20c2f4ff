import pytest

from urirepair_magic.core.document.spelling import Match, match_in_data, match_in_grammar


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("revnue", "revenue"),
        ("dicsount", "discount"),
        ("unit price", "Unit_Price"),
        ("wartosc", "wartość"),
        ("repotr_jul.txt", "report_jul.txt"),
        ("custmer_id", "customer_id"),
        ("prce", "price"),
        ("catagory", "category"),
    ],
)
def test_in_data_case_accents_separators_and_a_word_made_into_no_word_are_sure(typed, name):
    assert match_in_data(typed, [name, "other"]) == Match(name, sure=True)


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("report_jul.txt", "report_jun.txt"),
        ("sales_ytd", "sales_mtd"),
        ("ebitda", "ebita"),
        ("unshipped", "shipped"),
        ("paid_total", "unpaid_total"),
        ("Australia", "Austria"),
        ("Iran", "Iraq"),
        ("cena", "cent"),
        ("porta", "port"),
        ("INR", "IDR"),
        ("orders", "order"),
        ("data.csv", "data.tsv"),
    ],
)
def test_in_data_all_else_is_a_guess(typed, name):
    assert match_in_data(typed, [name, "other"]) == Match(name, sure=False)


@pytest.mark.parametrize("match", [match_in_data, match_in_grammar])
@pytest.mark.parametrize(
    ("typed", "names"),
    [("encrypt", ["decrypt"]), ("C", ["C++"]), ("x", ["y", "z"]), ("cat", ["car", "cap"]), ("q1.csv", ["q2.csv"])],
)
def test_another_name_is_no_match(match, typed, names):
    assert match(typed, names) is None


@pytest.mark.parametrize(
    ("typed", "name", "sure"),
    [
        ("gte", "get", True),
        ("writ", "write", True),
        ("cut", "put", False),
        ("form", "from", True),
        ("trial", "trail", False),
    ],
)
def test_in_grammar_a_slip_is_sure_unless_it_gives_a_word_that_people_use(typed, name, sure):
    assert match_in_grammar(typed, [name, "other"]) == Match(name, sure)
