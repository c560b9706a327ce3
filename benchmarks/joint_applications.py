"""Gaps from the names on joint applications, against the gaps by the applicants' true groups.

python -m benchmarks.joint_applications [FOLDER]    keeps the trained proxy in FOLDER between runs
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.proxy_quality import BOOK, linear_gap, proxy_parser, trained_proxy
from benchmarks.studies import print_table
from benchmarks.synthetic.records import draw_couples
from fairness_core.data.columns import NAME_LIKELIHOOD, family
from fairness_core.proxy import GROUPS, build_geography, proxy_frame
from fairness_core.proxy.shares import estimate_shares, posterior
from fairness_core.spec import Proxy

OWN, OTHER = ["surname", "first_name"], ["co_surname", "co_first_name"]


def rows() -> Iterator[list[str]]:
    proxy, geography, columns = (
        trained_proxy(proxy_parser(__doc__).parse_args().folder),
        build_geography(),
        family(NAME_LIKELIHOOD, GROUPS),
    )
    for matching in (1.0, 0.8, 0.0):
        people = draw_couples(200_000, BOOK, matching, np.random.default_rng(0))
        books = people[OWN + OTHER], people[OWN], people[OTHER].set_axis(OWN, axis=1)
        both, first, second = (proxy_frame(book, proxy, geography) for book in books)
        shares = estimate_shares(first[columns].to_numpy())
        mean = np.mean([posterior(x[columns].to_numpy(), shares) for x in (first, second)], axis=0)
        averaged = pd.DataFrame(mean / shares, columns=columns)
        black, white = people["group"] == "black", people["group"] == "white"
        for who, hit in {
            "Applicant": black,
            "Either": black | (people["co_group"] == "black"),
        }.items():
            truth = hit[black].mean() - hit[white].mean()
            settings = Proxy(), Proxy(), Proxy(shares=dict(zip(GROUPS, shares, strict=True)))
            fits = zip((both, first, averaged), settings, strict=True)
            gaps = [linear_gap(x, hit.to_numpy(float), each)[1][1] for x, each in fits]
            yield [f"{matching:.0%}", who, *(f"{gap:.2f}" for gap in [truth, *gaps])]


if __name__ == "__main__":
    header = ["Matched couples", "Charged 1 more if Black", "True gap", "Our rule"]
    print_table([*header, "Applicant's names alone", "Mean of the two probabilities"], rows())
