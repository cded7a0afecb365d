"""The names that people give to columns."""

import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache

from foldin.rules import Kind

FIELDS: dict[Kind, tuple[str, ...]] = {
    "ratings": ("user_id", "item_id", "rating", "timestamp"),
    "events": ("user_id", "item_id", "type", "value", "timestamp", "order_id", "revenue", "unit_price", "list_id"),
    "items": ("item_id", "title", "categories", "metadata", "hidden", "description", "embedding"),
}
ID_FIELDS = ("user_id", "item_id")

_USERS = (
    "user customer member visitor client reviewer rater reader listener viewer player buyer shopper subscriber "
    "student learner person cust usr benutzer nutzer kunde kunden utilisateur usuario cliente utente "
    "用户 用戶 客户 顾客 会员 ユーザー 사용자 пользователь"
)
_ITEMS = (
    "item product movie film book artist song track album article video game anime show recipe business restaurant "
    "place venue hotel course joke post news listing app beer wine prod artikel produkt produit "
    "producto produto prodotto pelicula livre libro buch 物品 商品 产品 电影 图书 书籍 歌曲 项目 アイテム 상품 товар"
)


def _keys(nouns: str) -> str:
    forms = ("{}id", "id{}", "{}no", "{}nr", "{}number", "{}nummer", "{}code", "{}key", "{}uuid", "{}编号")
    return " ".join(form.format(noun) for noun in nouns.split() for form in forms)


def _each(nouns: str, *endings: str) -> str:
    return " ".join(noun + ending for noun in nouns.split() for ending in endings)


_OCCASIONS = "event rating review order invoice purchase transaction interaction visit view click watch play action"

HANDLES = ("handle", "urlhandle")
"""A shop that names its products so describes each in its first row. Further rows are variants and pictures."""
STAND_IN_TITLES = ("originaltitle", "label")
"""Such a column names an item that has no title, but replaces none. So does a description, where there is no other."""
DOUBTFUL_TOTALS = "total totalprice totalamount sales"
"""These may be the whole order's, so a unit price goes before them."""

# For each field, groups of names from the surest down. Two columns in the best group present are ambiguous.
_NAMES = {
    "user_id": (
        f"{_keys(_USERS)} uid customeruniqueid",
        f"{_USERS} users accountid profileid",
        f"{_each(_USERS, 'name', 'email')} 用户名 email login authorid",
        "userpseudoid anonymousid cookieid",
        "sessionid usersession session",
    ),
    "item_id": (
        f"{_keys(_ITEMS + ' content stock')} iid",
        "sku isbn asin productsku lineitemsku const tconst letterboxduri",
        f"{_ITEMS} items",
        "isbn13 isbn10 ean upc gtin imdbid tmdbid parentasin objectid handle артикул",
        "variantsku",
    ),
    "rating": (
        "rating ratings stars star score 评分 評分 打分 評価 평점 оценка bewertung calificacion avaliacao valutazione "
        f"{_each(_ITEMS + ' user my your review star overall', 'rating', 'score')} ratingvalue",
        "overall",
        "rate grade vote preference note nota sterne puntuacion voto 分数 星级",
        "value like liked label",
    ),
    "timestamp": (
        "timestamp unixtimestamp unixtime unixreviewtime timestampms epoch ts tstamp 时间戳 zeitstempel horodatage",
        f"datetime ratedat occurredat orderpurchasetimestamp {_each(_OCCASIONS, 'timestamp', 'datetime')}",
        f"date day daterated tdat {_each(_OCCASIONS, 'date')} 日期 日付 日時 datum fecha дата",
        f"time when {_each(_OCCASIONS, 'time')} {_each(_OCCASIONS, 'edat', 'dat')} 时间 時間 评分时间 zeit время",
        "updatedat updated modifiedat modified lastmodified",
        "createdat created createdon createddate datecreated createtime dateadded",
    ),
    "type": (
        "eventtype actiontype interactiontype behaviortype behaviourtype feedbacktype activitytype 行为类型 事件类型",
        "event eventname action interaction behavior behaviour activity 行为 事件",
        "type kind 类型",
    ),
    "value": (
        "value eventvalue",
        "quantity qty lineitemquantity itemquantity count plays playcount listencount listens "
        "数量 次数 menge anzahl quantite cantidad",
        "weight strength units views clicks hours playtime watchtime duration",
        "amount",
    ),
    "order_id": (
        f"{_keys('order invoice receipt basket bestell auftrags rechnungs commande pedido 订单')} 订单号",
        "order invoice transactionid transactionno",
    ),
    "revenue": ("revenue linetotal linerevenue itemrevenue lineamount netsales umsatz", DOUBTFUL_TOTALS),
    "list_id": ("listid",),
    "unit_price": (
        "unitprice itemprice lineitemprice priceperunit einzelpreis 单价",
        "price preis prix precio 价格",
        "itemcost",
    ),
    "title": (
        f"title {_each(_ITEMS, 'title')} 标题 titel titre titulo titolo タイトル название",
        f"name {_each(_ITEMS, 'name', '名', '名称')} primarytitle 名称 书名 片名 nom nombre nome "
        "имя наименование naam nazwa 商品名 제목",
        "headline bezeichnung",
        *STAND_IN_TITLES,
    ),
    "categories": (
        "categories",
        f"category genres genre {_each(_ITEMS, 'category', 'genres', 'genre')} categoryname "
        "分类 类别 类型 kategorie kategorien categorie categoria categorias genero generos "
        "категории категория жанры",
        "producttype producttypename productcategoryname maincategory categorypath categorytree",
        "googleproductcategory",
        "tags 标签",
        "class",
    ),
    "description": (
        f"description {_each(_ITEMS, 'description')} beschreibung descripcion descricao descrizione 描述 商品描述 説明",
        "longdescription bodyhtml body overview synopsis plot summary abstract 简介",
        "shortdescription detaildesc",
    ),
    "embedding": ("embedding",),
    "metadata": ("metadata",),
    "hidden": ("hidden ishidden",),
}


ORDER_EXPORT_NAMES: dict[Kind, dict[str, str]] = {
    "events": {"name": "orderid", "email": "userid", "receiptnumber": "", "lineitemname": "title"},
    "items": {"name": "", "id": "", "lineitemname": "title", "tags": ""},
    "ratings": {},
}
"""What columns stand for in a file that has columns for line items."""
PRODUCT_FACTS = re.compile("price|vendor|brand|currency|image|colou?r|size")
"""The metadata that a file of orders may give an item. The rest is about the order or the customer."""
PARENTS = ("parentasin",)
"""The id of all of a product's variants, which its catalogue may go by."""
ORDER_STATES = ("orderstatus", "financialstatus")
DATE_PARTS = ("year", "month", "day")
MEASURES = re.compile("price|pr(ei|ij|i)s|prix|pre(ci|ç|zz)o|цена|价|cost|total|amount|rating|score|weight|gewicht")
"""A column with such a name holds one number a cell, so its commas separate no values."""
PROPERTY_NAMES = ("property", "attribute", "metakey"), ("value", "metavalue")
"""The two columns of a catalogue that has a row for each property."""

_ON, _OFF = "true 1 1.0 yes", "false 0 0.0 -1 no"
HIDING = {
    name: dict.fromkeys(shown.split(), False) | dict.fromkeys(hidden.split(), True)
    for names, shown, hidden in (
        (
            "published ispublished publishedononlinestore active isactive enabled visible опубликован veroffentlicht",
            _ON,
            _OFF,
        ),
        (
            "status poststatus",
            "active publish published enabled",
            "draft archived private trash inactive disabled unlisted",
        ),
        ("visibility visibilityincatalog", "visible catalog search", "hidden"),
    )
    for name in names.split()
}
"""By column and cell, whether it hides the item."""

EVENT_SYNONYMS = {
    synonym: kind
    for kind, synonyms in {
        "view": "pv pageview viewed viewitem productview productviewed detail detailview detailpageview read 浏览",
        "click": "clicked clicks selectitem productclicked 点击",
        "play": "played plays watch watched listen listened stream 播放",
        "like": "liked love upvote thumbsup 点赞",
        "bookmark": "fav favorite favourite wishlist addtowishlist save saved collect 收藏",
        "share": "shared 分享",
        "cart": "addtocart addedtocart addtobasket basket carts productadded 加购 加入购物车",
        "purchase": "buy bought order orders ordered purchased transaction sale ordercompleted 购买",
        "refund": "refunded return returned 退货",
        "": "impression impressions",
    }.items()
    for synonym in synonyms.split()
}
"""A type that the site has goes before these. An empty one is left out."""


def untyped(name: str) -> str:
    """``price:float`` and a feed's ``g:price`` are ``price``."""
    return re.sub(r"^g:|:(token|float)(_seq)?$", "", name)


def plain(name: str) -> str:
    """A name without its case, accents, punctuation, type or unit in brackets: ``Rating (1-5)`` is ``rating``."""
    name = re.sub(r"(?<=\w)\s*[(\[][^()\[\]]*[)\]]$", "", untyped(name[:200].strip()))
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold()))


@lru_cache
def usual_names(kind: Kind) -> dict[str, tuple[str, int]]:
    """Plain name to the field that it stands for and its rank, 0 being the surest."""
    groups = {field: _NAMES[field] for field in FIELDS[kind]}
    keys, codes, *others = groups["item_id"]
    if kind == "items":  # in a catalogue a bare "id" is the item's; in feedback it is the row's
        groups["item_id"] = (f"{keys} id", "urlhandle", f"{codes} code key 编号", *others)
    else:
        groups["item_id"] += (f"title {_each(_ITEMS, 'title', 'name')}", "itemdescription")
    return {
        name if name.isascii() else plain(name): (field, rank)
        for field, ranked in groups.items()
        for rank, group in enumerate(ranked)
        for name in group.split()
    }


def field_of(name: str, kind: Kind) -> str:
    """Empty for a name that is none of the usual ones."""
    return usual_names(kind).get(plain(name), ("",))[0]


def event_type_of(name: str, known: Collection[str]) -> str | None:
    """Empty for one that is no feedback; None if it is unknown."""
    if name.lower() in known:
        return name.lower()
    found = {plain(each): each for each in known}.get(plain(name), EVENT_SYNONYMS.get(plain(name)))
    return found if not found or found in known else None


def names_a_user(name: str) -> bool:
    """Such a column of an order file stays out of the catalogue, where erasing the user would not reach it."""
    key = plain(name)
    return usual_names("events").get(key) == ("user_id", 0) or key.endswith(("email", "usersession", "pseudoid"))
