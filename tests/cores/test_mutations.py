from support.mutations import MUTATIONS, ROOT


def test_every_seeded_fault_still_has_its_one_place():
    stale = [m.fault for m in MUTATIONS if (ROOT / m.file).read_text().count(m.right) != 1]
    assert not stale
