"""What a mail folder is for, going by the names that clients and providers give them."""

import re
import unicodedata
from typing import Literal

Role = Literal["junk", "trash", "sent", "drafts", "ignored", "kept"]

_NAMES: dict[Role, str] = {
    "junk": """junk, spam, junk e-mail, junk email, junk mail, junkmail, bulk mail, junk-e-mail,
        spamverdacht, unerwünscht, courrier indésirable, indésirables, pourriel, pourriels,
        correo no deseado, no deseado, posta indesiderata, indesiderata, lixo eletrônico,
        lixo eletrónico, lixo electrónico, ongewenste e-mail, ongewenst, skräppost, uønsket e-post,
        uønsket mail, søppelpost, roskaposti, wiadomości-śmieci, nevyžádaná pošta, levélszemét,
        gereksiz, önemsiz, спам, нежелательная почта, 迷惑メール, 垃圾邮件, 垃圾郵件, 스팸,
        정크 메일""",
    "trash": """trash, deleted, deleted items, deleted messages, bin, wastebasket, papierkorb,
        gelöscht, gelöschte elemente, gelöschte objekte, corbeille, éléments supprimés, papelera,
        elementos eliminados, cestino, posta eliminata, lixeira, lixo, itens excluídos,
        itens eliminados, prullenbak, verwijderde items, papperskorg, papperskorgen, borttaget,
        papirkurv, slettet post, roskakori, kosz, elementy usunięte, koš, kuka, çöp kutusu, корзина,
        удаленные, удалённые, ゴミ箱, ごみ箱, 削除済みアイテム, 已删除,
        已删除邮件, 垃圾桶, 휴지통""",
    "sent": """sent, sent items, sent messages, sent mail, gesendet, gesendete elemente,
        gesendete objekte, envoyés, éléments envoyés, messages envoyés, enviados, enviadas,
        elementos enviados, itens enviados, posta inviata, inviata, verzonden, verzonden items,
        skickat, sendt, lähetetyt, wysłane, odeslané, отправленные, 送信済み, 送信済みアイテム,
        已发送, 已发送邮件, 寄件備份, 보낸 편지함""",
    "drafts": """drafts, draft, entwürfe, brouillons, borradores, bozze, rascunhos, concepten,
        utkast, kladder, luonnokset, kopie robocze, koncepty, черновики, 下書き, 草稿, 草稿箱,
        임시 보관함""",
}
_ROLES = {name: role for role, names in _NAMES.items() for name in re.split(r",\s+", names)}


def role_of(name: str) -> Role:
    """The role that one level of a folder's name suggests."""
    return _ROLES.get(unicodedata.normalize("NFC", name).lower().strip(), "kept")
