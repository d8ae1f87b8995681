"""Event names that tell of something done to a user, and not by them, in any log and any spelling."""

import re

_CHANNEL = r"(e ?mails?|mail|sms|mms|whatsapp|push( notifications?)?|notifications?|newsletters?|campaigns?|webhooks?)"
_MESSAGE = r"(messages?|msg|reminders?|digest|promo(tion)?|broadcast|survey|invite|invitation|offer|coupon)"
_ARRIVAL = (
    r"(deliver(ed|y)|receiv(e|ed)|(soft |hard )?bounced?|dropped|deferred|undeliverable|suppressed|rejected"
    r"|delivery failed|marked (as )?spam)"
)
_SENDING = r"(sent|sends?|queued|scheduled|attempted|drafted|processed|triggered|failed)"
_APP = r"(app|application)"

_REMOVAL = re.compile(rf"(.+ )?{_APP} (remove|removed|uninstall|uninstalled)|uninstall(ed)? {_APP}|uninstalled")
_PASSIVE = re.compile(
    "|".join(
        [
            rf"(.+ )?{_CHANNEL} {_ARRIVAL}|{_ARRIVAL} {_CHANNEL}",
            r"(.+ )?(messages?|msg) (deliver(ed|y)|(soft |hard )?bounced?)",
            # Only a product sends these.
            rf"(.+ )?(push( notifications?)?|notifications?|newsletters?|campaigns?|webhooks?) {_SENDING}",
            rf"{_SENDING} (push( notifications?)?|newsletter)|notification dismiss(ed)?",
            rf"(.+ )?(marketing|promo(tional)?|reminder|digest|drip|welcome|lifecycle) {_CHANNEL} {_SENDING}",
            rf"(.+ )?(win ?back|re ?engagement|reactivation|churn)( {_CHANNEL}| {_MESSAGE})? ({_SENDING}|{_ARRIVAL})",
            r"(audience|journey( step)?|canvas( step)?|cohort) (entered|exited|entry|exit|assigned|added|removed)",
            r"(entered|exited) (audience|journey|canvas|cohort)",
            r"(.+ )?(experiment|variant|variation|ab test|holdout|control group) (assign(ed|ment)|enrol+(ed|ment))",
            r"experiment started|feature flag called",
            rf"(amplitude )?({_APP}|os|system) update(d)?|ae updated|{_APP} clear data|install attributed",
            r"(group ?)?identify|create alias|merge dangerously",
            r"(.+ )?subscription (auto ?)?renew(ed|al)?",
        ]
    )
)
_DOUBTFUL = re.compile(
    rf"(.+ )?({_CHANNEL}|{_MESSAGE}) ({_SENDING}|{_ARRIVAL})( .+)?"
    rf"|({_SENDING}|{_ARRIVAL}) (.+ )?({_CHANNEL}|{_MESSAGE})"
    rf"|(win ?back|re ?engagement|reactivation|marketing) ({_CHANNEL}|{_MESSAGE})|(weekly|monthly) newsletter"
)


def is_removal(name: str) -> bool:
    """Whether the event says that the product was removed from the user's device."""
    return _REMOVAL.fullmatch(_words(name)) is not None


def is_passive(name: str) -> bool:
    """Whether the name alone shows that the user did not cause the event.

    >>> [is_passive(name) for name in ("email_delivered", "PushNotificationSent", "Email Opened", "message_sent")]
    [True, True, False, False]
    """
    return is_removal(name) or _PASSIVE.fullmatch(_words(name)) is not None


def may_be_passive(name: str) -> bool:
    """Whether it could be the product's message or the user's own, as with `email_sent`. Only the rows can tell."""
    return not is_passive(name) and _DOUBTFUL.fullmatch(_words(name)) is not None


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
