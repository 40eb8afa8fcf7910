"""Registered domains."""

import pytest

from bayesmilter.mail.domains import registered_domain


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Mail.Example.COM.", "example.com"),
        ("a.b.example.co.uk", "example.co.uk"),
        ("www.shop.github.io", "shop.github.io"),
        ("mail.sender.test", "sender.test"),
        ("a.example.xn--55qx5d.cn", "example.xn--55qx5d.cn"),
        ("co.uk", "co.uk"),
        ("192.0.2.7", "192.0.2.7"),
        ("a..b", "a..b"),
        ("", ""),
    ],
)
def test_registered_domain(name, expected):
    assert registered_domain(name) == expected
