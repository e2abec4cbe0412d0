import pytest

from profedit.model.demangle import demangle


@pytest.mark.parametrize(
    ("mangled", "plain"),
    [
        ("_ZN4shop5serveEj", "shop::serve(unsigned int)"),
        ("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"),
        (
            "_ZN35_$LT$$RF$T$u20$as$u20$fmt..Show$GT$3fmt17h0123456789abcdefE.llvm.12",
            "<&T as fmt::Show>::fmt",
        ),
        ("_RNvCs1234_7mycrate3run", "mycrate::run"),
        ("_Zinvalid", "_Zinvalid"),
        ("_Reset", "_Reset"),
        ("i", "i"),
    ],
)
def test_demangle(mangled, plain):
    assert demangle(mangled) == plain
