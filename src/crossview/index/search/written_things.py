"""Telling whether a query asks for something written, such as a receipt or a screenshot.

The words are folded: in lower case, and without accents.
"""

import re

# They say what the picture is, and not what stands in it. Each may end in a plural's "s".
_WRITTEN_THINGS = """
    receipt invoice bill screenshot document letter page slide sign signpost label menu ticket
    poster note notice whiteboard card certificate contract recipe email chat message text
    says saying reads written
    quittung kassenbon kassenzettel beleg rechnung bildschirmfoto dokument folie schild etikett
    speisekarte fahrkarte plakat notiz rezept
    recu facture capture lettre diapositive panneau enseigne etiquette billet affiche recette
    recibo factura captura documento diapositiva letrero cartel etiqueta billete receta
""".split()
# These stand inside longer runs of characters. The Korean ones take their particles along.
_UNSPACED_THINGS = """
    レシート 領収書 請求書 スクリーンショット スクショ 書類 スライド 看板 ラベル メニュー チケット
    收据 收據 发票 發票 小票 截图 截圖 截屏 文档 幻灯片 招牌 标签 菜单 车票 海报
""".split()
_KOREAN_THINGS = """
    영수증 청구서 스크린샷 캡처 문서 서류 슬라이드 간판 표지판 라벨 메뉴 티켓 포스터 명함 적힌
""".split()
# These link the thing to its words, and are in nearly any longer text.
_LINKING_WORDS = frozenset(
    """
    a an the my of from for with that which about on in at to and photo picture
    der die das ein eine von vom mit uber fur le la les un une de du des d avec sur pour ecran
    el los las una del con sobre para por pantalla の 的
    """.split()
)

_THING = re.compile(
    "|".join(
        [
            rf"(?<= )(?:{'|'.join(_WRITTEN_THINGS)})s?(?= )",
            rf"[の的]?(?:{'|'.join(_UNSPACED_THINGS)})",
            rf"(?:{'|'.join(_KOREAN_THINGS)})\S*",
        ]
    )
)


def without_written_things(folded_text: str) -> tuple[str, bool]:
    """Return the words that would stand in the picture, and whether a written thing was named."""
    rest, thing_count = _THING.subn(" ", folded_text)
    words = [word for word in rest.split() if word not in _LINKING_WORDS]
    return " ".join(words), thing_count > 0
