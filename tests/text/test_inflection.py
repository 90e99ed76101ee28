"""These tests check which words count as forms of a term."""

import pytest

from nmt.text.inflection import has_form


@pytest.mark.parametrize(
    ("term", "forms", "others"),
    [
        ("замок", ["нет замка", "Замки"], ["заказ"]),
        ("кнопка", ["кнопку", "пять кнопок", "К_нопки"], ["клавиша"]),
        ("ветвь", ["ветвями"], ["ветка"]),
        ("имя", ["именем", "имён"], ["время"]),
        ("новый ключ", ["нового ключа"], ["новый замок", "ключ новый", "новый выключатель"]),
        ("Rad", ["Räder"], ["Fahrrad", "Rasen"]),
        ("Hündin", ["Hündinnen"], ["Hund", "Hunde"]),
        ("Mann", ["Männern"], ["Mannschaft", "Mantel"]),
        ("Tabelle", ["Zeichentabellen", "Hash-Tabelle"], ["Tablett"]),
        ("dosya", ["dosyaları"], ["belge"]),
        ("كتاب", ["والكتاب"], ["كاتب"]),
        ("파일", ["파일을"], ["폴더"]),
        ("文件", ["打开文件夹"], ["文档"]),
        ("GitLab", ["GitLabs", "GITLAB"], ["Gitlab"]),
        ("Baum 11", ["Bäume 11"], ["Baum 110"]),
    ],
)
def test_a_form_is_told_from_a_word_that_only_looks_alike(term, forms, others):
    assert [text for text in [term, *forms, *others] if has_form(text, term)] == [term, *forms]


def test_a_term_that_may_not_inflect_has_one_form():
    assert [has_form(text, "замок", may_inflect=False) for text in ("Замок.", "замком")] == [True, False]
