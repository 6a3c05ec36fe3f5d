"""What columns are taken for, from names and values as people really write them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

from cfx.meaning.codes import find_codes
from cfx.meaning.orders import evident_order, order_of_gains
from cfx.meaning.personal import kind_by_levels, kind_by_name, personal_traits
from cfx.meaning.trends import trends_of
from cfx.table.kinds import infer_kinds
from cfx.table.relations import find_relations
from cfx.table.schema import Schema

PERSONAL = """Sex GENDER applicant_sex is_female Age AGE custAge person_age age_group AgeAtEnrolment
DAYS_BIRTH year_of_birth Âge race Ethnicity marital-status MaritalStatus MARRIAGE married Partner
NAME_FAMILY_STATUS nationality native-country foreign_worker citizenship Religion has_disability
Dependents num_dependants NumberOfDependents CNT_CHILDREN kids household_size region addr_state
State ZIP zipcode post_code Geography city cardholder_age BorrowerState RAC1P ParentalLeaveTaken"""
OTHER = """wage usage mortgage page_views average_balance account_age VehicleAge age_of_oldest_trade
real_estate statement_balance trace essex child_support_amount spouse_income independent city_mpg
account_state state_tax foreign_transactions partner_offers years_in_city birth_weight stage
phone_age city_miles location_sharing birth_control good_faith_deposit disability_cover race_time"""


def schema_of(table):
    return Schema(table, infer_kinds(table, {}))


def test_names():
    assert [name for name in PERSONAL.split() if not kind_by_name(name)] == []
    assert [name for name in OTHER.split() if kind_by_name(name)] == []


@pytest.mark.parametrize(
    ("levels", "kind"),
    [
        ("M,F,U", "sex"), ("male single,female div/dep/mar", "sex"),
        ("Husband,Wife,Own-child,Not-in-family", "marital status"),
        ("White,Black,Asian-Pac-Islander,Other", "race"), ("Hindu,Muslim,None", "religion"),
        ("France,Spain,Germany", "nationality"), ("CA,NY,TX", "place"), ("Urban,Rural", "place"),
        ("18-25,26-40,41-64,65+", "age"), ("single,double,suite", ""), ("white,black,red", ""),
        ("S,M,L", ""), ("A,B,F", ""), ("enabled,disabled", ""), ("12-24,25-36,37-48", ""),
    ],
)  # fmt: skip
def test_levels(levels, kind):
    assert kind_by_levels(levels.split(",")) == kind


def test_one_hot_columns():
    rng = np.random.default_rng(0)
    levels = {"q7": ["Female", "Male"], "q8": ["Single", "Married", "Divorced"], "plan": ["a", "b"]}
    levels |= {"q9": ["Black", "White"], "is": ["male", "female"]}
    table = pd.DataFrame({name: rng.choice(its, 60) for name, its in levels.items()})
    table = pd.get_dummies(table.assign(state=rng.choice(["CA", "NY"], 60)))
    table["is_autopay"] = rng.random(60) < 0.5
    schema = schema_of(table)
    found = {
        schema.names[j]
        for trait in personal_traits(schema, schema.encode(table))
        for j in trait.features
    }
    assert found == set(table) - {"plan_a", "plan_b", "is_autopay"}


@pytest.mark.parametrize(
    ("name", "amounts", "extra", "codes"),
    [
        ("x", (0, 100), [-8], (-8,)), ("x", (0, 8), [-9, -8, -7], (-9, -8, -7)),
        ("x", (0, 400), [-1], (-1,)), ("x", (-50, 50), [-999], (-999,)),
        ("x", (0, 120), [-8, 9999], (-8, 9999)), ("x", (0, 12), [96, 98], (96, 98)),
        ("x", (0, 90_000), [9999], (9999,)), ("x", (0, 9000), [365_243], (365_243,)),
        ("glucose", (50, 190), [0], (0,)), ("income", (50, 190), [0], ()),
        ("x", (0, 100), [99], ()), ("x", (-3, 30), [-3], ()), ("x", (-2, 3), [0], ()),
        ("x", (0, 1000), [999], (999,)), ("x", (12, 49), [96], ()),
        ("x", (1, 31), [77, 88, 99], (77, 88, 99)), ("x", (0, 2), [-9], (-9,)),
        ("x", (1, 6), [7, 9], (7, 9)), ("x", (0, 5), [-1], (-1,)), ("floor", (0, 20), [-1], ()),
        ("x", (300, 851), [9001, 9002], (9001, 9002)), ("x", (0, 3000), [-500, -250], ()),
        ("x", (1, 50), [1000], ()), ("fee", (5, 20), [99], ()), ("insulin_dose", (9, 60), [0], ()),
    ],
)  # fmt: skip
def test_codes(name, amounts, extra, codes):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({name: [*rng.integers(*amounts, 900), *extra * 100]})
    found = find_codes(schema_of(table), table.to_numpy(float))
    assert (found[0].values if found else ()) == codes


@pytest.mark.parametrize(
    "levels",
    [
        ["11th", "HS-grad", "Some-college", "Assoc-voc", "Bachelors", "Masters", "Doctorate"],
        ["unemployed", "<1", "1<=X<4", "4<=X<7", ">=7"],
        ["Undergraduate", "Graduate", "Postgraduate"],
        ["basic.4y", "high.school", "professional.course", "university.degree"],
        ["very low", "low", "medium", "high"],
    ],
)
def test_orders(levels):
    (feature,) = schema_of(pd.DataFrame({"education": [*levels, "?"] * 9})).features
    assert [feature.levels[code] for code in evident_order(feature)] == levels


def test_time_served_only_rises_but_a_term_or_a_bad_spell_may_fall():
    served = ["tenure", "YearsAtCompany", "months_at_current_address", "TotalWorkingYears"]
    others = ["duration_in_month", "loan_tenure", "days_in_overdraft", "days_worked_per_week"]
    features = schema_of(pd.DataFrame(dict.fromkeys(served + others, range(60)))).features
    assert [its.name for its in features if order_of_gains(its) is not None] == served


def test_a_turn_among_the_last_few_rows_is_no_trend():
    bmi = np.random.default_rng(0).normal(29, 6, (1000, 1))
    assert not trends_of(bmi, bmi[:, :0], 1.0 * ((bmi > 18.5) & (bmi < 25))).any()


def test_only_steady_effects_are_trends():
    rng = np.random.default_rng(0)
    up, down, hump, nothing = rng.random((4, 2000))
    hidden = 0.8 * up + 0.2 * rng.random(2000)  # alone it seems to help, since it goes with `up`
    score = 6 * up - down - 8 * (hump - 0.6) ** 2 - 3 * hidden + rng.normal(0, 0.3, 2000)
    numbers = np.column_stack([up, down, hump, nothing, hidden])
    assert trends_of(numbers, numbers[:, :0], score[:, None]).tolist() == [[1, -1, 0, 0, 0]]


def test_noise_shows_next_to_no_trend_or_relation():
    trends = relations = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        shared = rng.normal(size=(600, 1))
        rows = (10 * (shared + rng.normal(size=(600, 6))) + 50).round()
        trends += np.count_nonzero(trends_of(rows, rows[:, :0], rng.random((600, 1))))
        relations += len(find_relations(schema_of(pd.DataFrame(rows)), rows, lenient=True))
    assert trends <= 1 and relations <= 1


def test_relations_have_offsets_and_survive_faulty_rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.integers(18, 66, 2000), "rent": rng.integers(0, 900, 2000)})
    X["worked"] = (rng.random(2000) * (X["age"] - 17)).astype(int)
    X["food"] = rng.integers(0, 900, 2000)
    X["spent"] = X["rent"] + X["food"]
    X.loc[:4, "worked"], X.loc[5:9, "spent"] = X["age"][:5] - [17, 12, 3, 0, -9], 10**6
    schema, rows = schema_of(X), X.to_numpy(float)
    assert find_relations(schema, rows, lenient=True) == [
        "rent + food == spent",
        "worked <= age - 18",
    ]
    assert find_relations(schema, rows) == ["rent <= spent", "food <= spent"]


def test_columns_that_are_nearly_always_zero_show_no_rate():
    X = load_digits(as_frame=True).data.sample(1400, random_state=0).astype(int)
    relations = find_relations(schema_of(X), X.to_numpy(float), lenient=True)
    assert not [its for its in relations if "*" in its]
