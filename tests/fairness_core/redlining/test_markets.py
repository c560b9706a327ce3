"""What is counted, and which verdict each market gets."""

import numpy as np
import pandas as pd
import pytest

from fairness_core import InputError, redlining
from fairness_core.report.prose.redlining import RedliningWords


def compare(frame, lender="A", **settings):
    return redlining(frame, lender, **{"minority_share": "percent"} | settings)


@pytest.mark.parametrize("state", ["illinois", "wisconsin"])
def test_the_figures_equal_plain_pandas_on_real_files(validation_data, state):
    path = validation_data / "books" / f"hmda_2017_{state}.csv.gz"
    frame, lender = pd.read_csv(path, dtype={"respondent_id": str}), "451965"
    placed, expected = frame.dropna(subset="minority_population"), {}
    for basis, kept in ("applications", "action_taken != 6"), ("originations", "action_taken == 1"):
        for county, rows in placed.query(kept).groupby("county_name"):
            each = (rows["minority_population"] > 50).groupby(rows["respondent_id"])
            hits, total = each.sum(), each.size()
            if n := total.get(lender):
                peers = total.between(n / 2, 2 * n) & (total.index != lender)
                share = hits[peers].sum() / total[peers].sum() if peers.any() else None
                short = None if share is None else share * n - hits[lender]
                expected[county, basis] = (n, hits[lender] / n, peers.sum(), share, short)
    found = redlining(frame, lender, market="county_name", minority_share="minority_population")
    assert {row.period for row in found.markets} == {"2017"}
    assert {
        (r.market, r.basis): pytest.approx((r.count, r.share, r.peers, r.peer_share, r.shortfall))
        for r in found.markets
    } == expected


@pytest.mark.parametrize(
    ("hits", "total", "verdict", "rules"),
    [
        (100, 1000, "disparity", []),
        (0, 1000, "disparity", []),
        (300, 1000, "no_material_disparity", []),
        (900, 1000, "no_material_disparity", []),
        (250, 1000, "inconclusive", ["few_in_market"]),
        (0, 100, "inconclusive", ["few_peers"]),
    ],
)
def test_the_verdict(market, alike, hits, total, verdict, rules):
    [row] = compare(market({"A": (hits, total)} | alike)).markets
    assert (row.verdict, row.rules) == (verdict, rules)


def test_a_shortfall_that_peers_share_is_neither_found_nor_cleared(market):
    wide = {f"P{n}": (hits, 1000) for n, hits in enumerate(range(120, 500, 20))}
    [row] = compare(market({"A": (190, 1000)} | wide)).markets
    assert row.binomial_p_value < 1e-6
    assert (row.verdict, row.rules, row.rank) == ("inconclusive", ["within_peer_spread"], 16)


def test_a_market_without_minority_tracts_is_not_cleared(market):
    found = compare(market(dict.fromkeys("ABCDEFG", (0, 500))))
    assert (found.verdict, found.markets[0].rules) == (None, ["few_expected"])


@pytest.mark.parametrize(
    ("hits", "total", "verdict"),
    [(1500, 5000, "inconclusive"), (2, 100, "inconclusive"), (30, 100, "no_material_disparity")],
)
def test_an_untested_market_that_is_large_or_falls_short_clears_nothing(
    market, alike, hits, total, verdict
):
    few = market({"A": (hits, total), "B": (int(0.3 * total), total)}, "Other")
    result = compare(pd.concat([market(alike | {"A": (310, 1000)}), few]))
    assert result.verdict == verdict
    assert ("In Other" in RedliningWords(result).note) == (verdict == "inconclusive")


def test_a_large_market_with_no_minority_tracts_costs_no_all_clear(market, alike):
    rural = market(dict.fromkeys(["A", *alike], (0, 800)), "Rural")
    both = pd.concat([market(alike | {"A": (310, 1000)}), rural])
    assert compare(both).verdict == "no_material_disparity"


def test_peers_have_half_to_twice_the_volume_with_both_ends(market):
    counts = {"A": (5, 100), "B": (9, 49), "C": (10, 50), "D": (80, 200), "E": (9, 201)}
    [row] = compare(market(counts)).markets
    assert (row.peers, row.peer_share, row.shortfall) == (2, 0.36, pytest.approx(31))
    assert compare(market(counts), peer_volume=[0.25, 4]).markets[0].peers == 4


def test_only_markets_that_can_be_tested_count_in_the_correction(market, alike):
    one = market({"A": (230, 1000)} | alike)
    stray = market({"A": (1, 2)}, "Stray")
    alone = compare(pd.concat([one, stray])).markets[0]
    among = compare(pd.concat([one, market({"A": (300, 999)} | alike, "Other")])).markets[0]
    assert (alone.comparisons, among.comparisons) == (1, 2)
    assert among.p_value == pytest.approx(2 * alone.p_value)
    assert among.low < alone.low


def test_years_are_apart_and_a_purchase_is_no_application(market, alike):
    years = [
        market({"A": (hits, 1000)} | alike, activity_year=year, action_taken=[1, 3, 4, 6] * 2750)
        for year, hits in ((2023, 300), (2024, 80))
    ]
    found = compare(pd.concat(years))
    assert [(r.period, r.basis, r.count) for r in found.markets] == [
        (year, *basis)
        for year in ("2023", "2024")
        for basis in (("applications", 750), ("originations", 250))
    ]
    assert found.rows["2024"] == {"counted": 8250, "purchased loans": 2750}
    assert [found.during(p).verdict == "disparity" for p in ("2023-Q1", "2024-05")] == [False, True]


@pytest.mark.parametrize("hits", [80, 300])
def test_a_lender_gets_no_verdict_that_its_blank_tracts_could_overturn(market, alike, hits):
    blank = market({"A": (0, 400)}).assign(percent=np.nan)
    [row] = compare(pd.concat([market({"A": (hits, 1000)} | alike), blank])).markets
    assert (row.count, row.unplaced, row.rules) == (1000, 400, ["unplaced_records"])


def test_hmdas_zero_for_no_tract_is_no_white_tract(market, alike):
    frame = market({"A": (300, 1000)} | alike, census_tract="17031010100")
    none = market({"A": (0, 9)}, census_tract="NA").assign(percent=0.0)
    [row] = compare(pd.concat([frame, none])).markets
    assert (row.share, row.unplaced) == (0.3, 9)


def test_avoiding_black_tracts_alone_is_not_cleared(market, alike):
    frame = market({"A": (300, 1000)} | alike)
    black, chinatown, white = "17031440101", "17031841100", "17031800400"
    minority = np.where(frame["lei"] == "A", chinatown, black)
    frame["census_tract"] = np.where(frame.pop("percent") > 50, minority, white)
    [row] = redlining(frame, "A").markets
    assert (row.share, row.verdict, row.rules) == (0.3, "inconclusive", ["other_tracts"])
    assert redlining(frame, "A", tracts="Majority Black").verdict == "disparity"


def test_spellings_and_scales_change_nothing(market, alike):
    frame = market({"7": (100, 1000)} | alike)
    typed = frame.assign(
        lei=frame["lei"].replace("7", " 0007"),
        percent=frame["percent"].map({70: "70,0%", 10: "10,0%"}),
    )
    fractions = frame.assign(percent=frame["percent"] / 100)
    totalled = pd.concat(
        [frame, pd.DataFrame({"lei": ["Total"], "percent": frame["percent"].sum()})]
    )
    clean = compare(frame, "7").markets
    assert all(compare(f, "7").markets == clean for f in (typed, fractions, totalled))


@pytest.mark.parametrize(
    ("change", "settings", "cause"),
    [
        ({}, {"lender": "Z"}, 'lender "Z" .* is not among the 11 in the column "lei"'),
        ({"percent": None}, {}, 'market "Metro" has no tracts: "percent" is blank'),
        ({}, {"minority_share": None}, "has no tracts, so"),
        ({"census_tract": "0101.00"}, {"minority_share": None}, "never holds the eleven digits"),
        ({"percent": 3414}, {}, "line 1: .* from 0 to 100"),
        ({}, {"market": "county"}, 'no column "county" .redlining.market'),
        ({}, {"tracts": "majority_black"}, "needs each application's census tract"),
        ({}, {"only": {"percent": 5}}, "redlining.only matches no row"),
        ({"action_taken": 6}, {}, "no application .* purchased loans"),
        ({"result": "done"}, {"action": "result"}, "Set redlining.originated"),
        ({}, {"peer_volume": [2, 0.5]}, "both sides of 1"),
        ({}, {"shapes": "tracts.geojson"}, "shapes needs each application's census tract"),
    ],
)
def test_what_cannot_be_compared_is_refused(market, alike, change, settings, cause):
    with pytest.raises(InputError, match=cause):
        compare(market({"A": (100, 1000)} | alike).assign(**change), **settings)


def test_one_market_without_tracts_is_refused_unless_it_is_a_few_strays(market, alike):
    frame = market({"A": (100, 1000)} | alike)
    with pytest.raises(InputError, match='The market "Bare" has no tracts'):
        compare(pd.concat([frame, market({"A": (0, 9), "B": (0, 9)}, "Bare", percent=np.nan)]))
    found = compare(pd.concat([frame, market({"A": (0, 2)}, "Bare", percent=np.nan)]))
    assert [(row.count, row.assessed) for row in found.markets] == [(1000, True), (0, False)]
