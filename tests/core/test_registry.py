from dataclasses import replace

import pytest

from habitcast import InputError
from habitcast.apps.methods import METHODS as APPS
from habitcast.retention.methods import METHODS as RETENTION


@pytest.mark.parametrize("registry", [APPS, RETENTION], ids=["apps", "retention"])
def test_an_object_goes_by_the_name_of_its_registered_class(registry):
    for name in registry.entries:
        _, method = registry.one(name)
        assert registry.one(method)[0] == registry.one(type(method))[0] == name


def test_a_class_of_your_own_goes_by_its_name_attribute_or_its_own_name():
    class Plain:
        pass

    class Named:
        name = "mine"

    assert list(APPS.resolve([Plain, Named(), "mru"])) == ["Plain", "mine", "mru"]


def test_two_different_methods_with_one_name_are_refused():
    _, frecency = APPS.one("frecency")
    assert list(APPS.resolve([frecency, "frecency"])) == ["frecency"]
    with pytest.raises(InputError, match="Two different methods are called 'frecency'"):
        APPS.resolve([frecency, replace(frecency, rate=0.5)])


def test_an_unknown_name_is_refused_with_the_known_ones():
    with pytest.raises(InputError, match=r"Unknown method 'oracle'\. Choose one of: habit, wsdm"):
        RETENTION.resolve("oracle")
