"""Whether a message carries on the earlier task or starts another."""

import re

from saar_router.policy._signals.difficulty import words_of

_MAX_CHARACTERS = 240
_MAX_CJK_CHARACTERS = 50
_MAX_ANSWER_CHARACTERS = 500


def _words(listed: str) -> frozenset[bytes]:
    return frozenset(listed.encode().split())


# A message made of these alone names no subject, so its subject is the earlier one.
_FILLERS = _words("""
    a an the to of for with on in at from as and or but so then now also too just please pls i we
    you me us my our your it its that this these those them there is are was be do does did don
    doesn didn isn can could would will should s t ll let lets m re ve not no nope yes yeah yep yup
    y n ok okay k sure right alright fine good great cool nice perfect lgtm approved agreed correct
    sounds looks thanks thank go going ahead keep carry continue proceed resume next more further
    try retry again redo finish complete rest remaining fix run apply make use start ship work
    works working one all both first second third last other option step part plan approach way
    why how what about explain elaborate detail details mean really hmm wait still wrong same
    add write update test tests code change changes error errors where left off up out confirm
    confirmed done yet sense makes got think harder job task commit implement
    weiter ja oui continuez continuer continua continúa sigue sí si sim да дальше продолжай 계속 네
""")
_CJK_FILLERS = re.compile(
    r"(?:请|請|好的?|是的?|对|對|嗯|行|可以|没问题|确认|同意|开始|执行|吧|啊|呢|了|做|来|下一步"
    r"|继续|繼續|然后|为什么|はい|うん|ええ|いいえ|了解|それで|では|じゃあ|どうぞ|お願い|します"
    r"|続けて|続きを?|進めて|やって|ください|次へ?|なぜ|です|ok|[\s,.!?~，。！？、…])+"
)
_POINTERS = _words("same again still above previous earlier instead proceed ahead continue")
_REPLIES = _words("yes yeah yep no nope actually")
_PRONOUNS = _words("it this these those them")
_CJK_POINTER = re.compile(
    r"继续|繼續|接着|接著|上面|上述|刚才|剛才|同样|仍然|再试|重试|再来|照做|(?<!其)它|这样|那样"
    r"|第.[个种]方案|続け|続き|続行|進めて|さっき|先ほど|上記|同じ|同様|まだ|もう一[度回]"
    r"|それ[をにはも]|その"
)
_QUESTIONS = _words("what who when where which is are")
_REQUESTS = _words("what who where how tell write translate give list say define convert show")
_CJK_REQUEST = re.compile("什么|哪|几|多少|吗|翻译|写|讲|何|どこ|教えて|翻訳|書いて")
_NEW_TOPIC_HINTS = _words("unrelated way btw question topic note separately forget")
_NEW_TOPIC = re.compile(
    r"unrelated|by the way|\bbtw\b|separately|forget (?:that|it|about)|side note"
    r"|(?:new|another|different|other|quick|separate) (?:question|topic|note)"
    r"|顺便|换个|另一个问题|题外|ところで|別の(?:質問|話|件)|話は変わ"
)
_COMPLAINT_HINTS = ("still", "n't", "not", "wrong", "incorrect", "same")
_COMPLAINT = re.compile(
    r"still (?:fail|brok|wrong|not|does|crash|hang|the same)|(?:n't|not) (?:work|fix|help)"
    r"|(?:that's|that is|this is|you're|you are) (?:wrong|incorrect|not right)|^wrong|same error"
    r"|不对|不行|还是(?:报错|失败|不)|没有解决|違います|動かない|動きません|直って(?:い?ない|いません)"
)
_PLEASANTRY = re.compile(
    r"(?:(?:ok|okay|great|perfect|good|好的)\W*)*"
    r"(?:(?:hi|hello|hey|thanks|thank you|thx|bye|goodbye|morning|how are you|你好|您好|谢谢|謝謝"
    r"|再见|こんにちは|ありがとう)(?: there| a lot| so much| very much|ございま[すした]+)?\W*)+"
)
_INVITATIONS = ("?", "？", "please provide", "let me know", "confirm")


def is_follow_up(text: str) -> bool:
    """Whether `text` is short and makes sense only with what came before, like "go on"."""
    if len(text) > _MAX_CHARACTERS or is_pleasantry(text):
        return False
    text = _fold(text)
    words = words_of(text)
    if _changes_topic(text, words):
        return False
    if _is_filler(text, words) or _points_back(text, words) or complains(text):
        return True
    return (
        not text.isascii() and len(text) <= _MAX_CJK_CHARACTERS and bool(_CJK_POINTER.search(text))
    )


def adds_nothing(text: str) -> bool:
    """Whether `text` only says to go on."""
    return len(text) <= 60 and _is_filler(text := _fold(text), words_of(text))


def is_pleasantry(text: str) -> bool:
    """A greeting or thanks, which neither continues a task nor ends it."""
    return len(text) <= 40 and bool(_PLEASANTRY.fullmatch(_fold(text)))


def informs(text: str) -> bool:
    """Whether `text` is brief and asks for nothing, like an answer to the assistant's question."""
    if len(text) > _MAX_ANSWER_CHARACTERS or "?" in text or "？" in text:
        return False
    opening = _fold(text[:60])
    words = words_of(opening)
    asks = _QUESTIONS.intersection(words[:1]) or _REQUESTS.intersection(words[:3])
    if not opening.isascii() and _CJK_REQUEST.search(opening):
        return False
    return not (asks or _changes_topic(opening, words) or is_pleasantry(text))


def invites_answer(reply: str) -> bool:
    ending = reply[-200:].lower()
    return "anything else" not in ending and any(words in ending for words in _INVITATIONS)


def shares_subject(text: str, earlier: str) -> bool:
    """Whether a good part of the long words that open `text` occur in `earlier` too."""
    long_words = {word for word in words_of(text[:_MAX_CHARACTERS]) if len(word) > 5} - _FILLERS
    if len(long_words) < 2:
        return False
    shared = long_words.intersection(words_of(earlier[:_MAX_ANSWER_CHARACTERS]))
    return len(shared) >= max(2, len(long_words) / 3)


def complains(text: str) -> bool:
    """Whether the user says that the last attempt failed."""
    opening = _fold(text[:60])
    if opening.isascii() and not any(hint in opening for hint in _COMPLAINT_HINTS):
        return False
    return _COMPLAINT.search(opening) is not None


def _fold(text: str) -> str:
    return text.strip().lower().replace("’", "'").replace("…", ".")


def _changes_topic(text: str, words: list[bytes]) -> bool:
    if text.isascii() and _NEW_TOPIC_HINTS.isdisjoint(words):
        return False
    return _NEW_TOPIC.search(text, 0, 60) is not None


def _is_filler(text: str, words: list[bytes]) -> bool:
    others = [word for word in words if word not in _FILLERS]
    picks_option = len(others) == 1 and len(others[0]) == 1 and words[0] not in _QUESTIONS
    return not others or picks_option or bool(_CJK_FILLERS.fullmatch(text))


def _points_back(text: str, words: list[bytes]) -> bool:
    if words[0] in _REPLIES:
        return True
    # "Is Pluto still a planet?" stands alone; "still failing" does not.
    if words[0] not in _QUESTIONS and not _POINTERS.isdisjoint(words):
        return True
    # "Translate this: ..." brings its own subject, and "what time is it" has none.
    if ":" in text or '"' in text or "is it" in text:
        return False
    # A late pronoun refers to its own sentence, and an inner "that" mostly opens a clause.
    if b"that" in (words[0], words[-1]) or (len(words) <= 6 and b"that" in words[:3]):
        return True
    return not _PRONOUNS.isdisjoint(words[:5] if b"and" in words else words[:7])
