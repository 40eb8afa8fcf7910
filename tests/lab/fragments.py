"""Pieces of each syntax, to be mixed at random."""

MIME = [
    *("\n", "\n\n", "\n ", "\n--b\n", "\n--b--\n", "\n--c", "x", "=", "= \n", "=0A", "QUJD", "\0"),
    *("\nContent-Type: multipart/mixed; boundary=b\n", "\nContent-Type: text/calendar\n"),
    *("\nContent-Type: multipart/alternative; boundary=b\n", "\nContent-Type: text/html"),
    *("\nContent-Type: multipart/related; boundary=b\n", "\nContent-Type: message/rfc822\n"),
    *("\nContent-Transfer-Encoding: base64\n", "\nContent-Transfer-Encoding: quoted-printable\n"),
    *("; name=a.eml", "; name*=''%1B.htm", "From: ", "\nSubject: ", "\nReply-To: ", "a@b.test"),
    *("\nDKIM-Signature: d=", "; s=", "\nMessage-ID: ", "\nReturn-Path: ", "http://a.test/"),
]
FIELD = [
    *("=?", "?=", "?q?", "?b?", "utf-8", "=1B", "\xe9", "\x1b$B", "\r\n ", " ", "a", "Q", "*", "'"),
    *("(", ")", '"', "\\", ";", "=", "<", ">", "@", "%", "%ff", "name", "*0*", "boundary", "utf-7"),
]
HTML = [
    *("<p>", "<a href=//a.test/>", "</a>", "<img alt=", "x", " ", "<", ">", "<!--", "-->", "&#"),
    *("<div hidden>", "</div>", "</p>", "<b>", "</b>", "<table>", "<td>", "</table>", "<svg>"),
    *("<details>", "<summary>", "<template>", "<title>", "<select>", "<frameset>", "<math>", "'"),
    *("<font color=", "<input value=", "<form action=", "<base href=", "<meta http-equiv=refresh "),
    *("content=url=", "\0", "\ud800", "<plaintext>", "<![CDATA[", "<?", "<br>", "<td bgcolor="),
]
CSS_VALUES = [
    *("0", "1", "-", ".", "..", "e99", "9" * 400, "px", "em", "%", " ", ",", "/", "(", ")", "\\"),
    *("\\0", "\\d800", "none", "inherit", "rgb(", "hsl(", "hwb(", "color(", "rect(", "inset(", "#"),
    *("fff", "scale(", "translate(", "opacity(", "var(", "red", "currentcolor", "nan", "²", "٣"),
    *("hsl(1e999 1% 1%)", "rgb(none 1e999 0)", "hwb(0 0% 0%/none)", "rect(1.1.1,0,0,0)"),
]
CSS = [
    *(
        "{",
        "}",
        "{display:none}",
        "{color:#fff!important}",
        "p",
        ".a",
        "#",
        "*",
        " ",
        ",",
        ">",
        "~",
    ),
    *(":not(", ":has(", ":where(", ":nth-child(", "(", ")", "[", "]", '"', "'", "\\", "/*", "*/"),
    *("@media ", "@import ", "@supports ", "not ", " and ", "(min-width:", "1.1.1px)", "url(", ";"),
    *("&", "\n", "\0", "\ud800"),
]
URL = [
    *(
        "http:",
        "//",
        "/",
        "\\",
        "@",
        ":",
        ".",
        "www.",
        "a",
        "test",
        "com",
        "%",
        "%2e",
        "%00",
        "0x1",
    ),
    *("[", "::1]", " ", "\t", "\0", "é", "。", "xn--", "\ud800", "\u0301", "?", "-"),
]
CALENDAR = ["\n", "\n ", "\r\n\t", "SUMMARY", "URL", ":", ";", '"', "\\", "\\n", "x"]
UNICODE = [
    *("a", "pay", " ", "\n", "а", "ж", "ο", "ᴀ", "𝐚", "🅰", "é", "\u0301", "\u0336", "\uff9e", "ก"),
    *("\u0e33", "免", "\ufdfa", "İ", "’", "\u00a0", "\u200d", "\ud800", "\x1b", "$", "."),
]
