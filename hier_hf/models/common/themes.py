"""What customers of any trade commonly speak of, and the words in which they do. All of it is model-written.

A sentence encoder knows that "pricey" is near "price", and not that "it boots in seconds" is about performance. Each
theme has its names, a colon, and its phrases.
"""

from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import normalize

from .sentence_encoder import SentenceEncoder

_SAME_NAME = 0.65
_NEAREST_PHRASES = 2

_THEMES = """
price, prices, cost, value, value for money, pricing: expensive, cheap, overpriced, affordable, a bargain, a rip-off,
    worth the money, waste of money, good deal, costs too much, paid $40, reasonably priced, the bill, discount, fees
billing, payment, subscription, charges: charged twice, invoice, auto-renewal, card declined, hidden fee, premium plan,
    cannot cancel my subscription, took money from my account, free trial, in-app purchase, checkout failed
refunds, returns, warranty: money back, sent it back, exchange, never refunded, return label, replacement, guarantee
delivery, shipping, logistics: courier, parcel, dispatch, tracking, driver, arrived late, came next day, never arrived,
    left on the doorstep, postage, shipment, took weeks to come, lost in the post, wrong address, the order was delayed
packaging: the box was crushed, well packed, wrapping, arrived damaged, too much plastic
support, customer service, customer support, help desk: helpline, on hold for an hour, no reply to my emails, agent,
    live chat, they sorted it out, tech support, nobody called back, repair centre, ticket, contacted them twice
service, staff, employees: waiter, waitress, server, manager, owner, host, bartender, receptionist, rude, friendly,
    attentive, helpful, ignored us, made us feel welcome, took our order, slow service, we waited, polite, attitude
waiting time, wait, queue: long line, waited forty minutes, seated at once, delay, on time, kept waiting
booking, reservation, appointments: booked a table, cancelled our booking, reschedule, no slots, check-in, check-out
quality, build quality, durability, material: well made, flimsy, sturdy, fell apart, broke after a week, solid,
    defective, feels cheap, stopped working, stitching, fabric, cracked, lasts for years, it died, faulty, wore out,
    leather, ripped, the lid will not shut, the hinge snapped
reliability, stability, crashes, bugs: it keeps crashing, freezes, error message, glitchy, will not open, force closes,
    never lets me down, lost my data, black screen, does not work, shuts down by itself, buggy
performance, speed, efficiency, operation: fast, slow, laggy, boots in seconds, takes forever to load, runs smoothly,
    powerful, responsive, sluggish, works well, handles heavy tasks, processor, overheats, snappy
usability, ease of use, interface, navigation: easy to use, confusing, intuitive, user friendly, hard to find anything,
    simple, too many steps, learning curve, clunky, takes getting used to, layout, fiddly, easy to learn
setup, installation, assembly, instructions: easy to set up, hard to install, the manual, put it together, missing
    screws
features, functionality, effectiveness: does what I need, lacks an option, please add, no way to, useful tool, settings
design, appearance, looks, style: beautiful, ugly, sleek, stylish, cute, looks great, colour, elegant, the finish,
    shape, not like the picture, flattering, got compliments, thin and light, pattern
size, fit, sizing: too small, runs large, true to size, tight, loose, fits perfectly, order a size up, too long, narrow,
    baggy, too short, snug, wide, waist
comfort: comfortable, uncomfortable, hurts my feet, soft, itchy, cushioning, blisters, cosy, arch support, ergonomic
portability, weight: easy to carry, heavy, lightweight, fits in my bag, bulky, good for travel, compact
battery, battery life, charging, power: drains quickly, lasts all day, charger, will not charge, holds its charge
screen, display: resolution, brightness, dead pixels, flickers, glare, sharp picture, touchscreen, monitor, graphics
sound, audio: speakers, bass, volume, tinny, microphone, crackling, noise cancelling, headphones
camera, photos: blurry pictures, video quality, lens, zoom, focus
controls, keyboard, buttons: keys, trackpad, mouse, remote, typing
connectivity, connection, network: wifi, bluetooth, keeps disconnecting, signal, ports, pairing, internet, usb, offline
compatibility, sync, integration: does not work on my tablet, syncs across devices, import, export, not supported
storage, memory, capacity: hard drive, runs out of space, gigabytes, holds a lot, roomy pockets
updates: since the last update, new version, bring back the old version, upgrade
account, login: password, cannot sign in, logs me out, verification code, locked out, sign up
security, privacy: hacked, my personal data, permissions, fraud, encryption, tracks me, scam
advertising, ads, spam, marketing: too many adverts, pop-ups, sales calls, junk email, notifications, keep phoning me
food, taste, meal, dishes: delicious, bland, tasty, fresh, overcooked, greasy, flavour, portions, pizza, steak, chicken,
    fish, salad, soup, dessert, pasta, rice, burger, bread, sauce, sushi, appetizer, breakfast, dinner, chef, sandwich
drinks, beverages: wine, beer, cocktails, coffee, tea, juice, the wine list, margarita, soda, a glass of
menu, selection, choice, range: variety, few options, specials, out of stock, plenty to choose from
atmosphere, ambience, ambiance, decor: music, vibe, romantic, crowded, lighting, interior, cramped, lively, patio,
    seating, relaxed setting, dining room, too loud to talk, charming
noise: noisy, quiet, thin walls, loud, hums, squeaks, rattles, traffic kept us awake
leaks, leaking: drips, water seeps out, a puddle under it, lets the rain in, not waterproof
wobble, sturdiness: wobbly, tips over, will not stay up, works loose, stands firm
cleanliness, hygiene: dirty, spotless, clean, stains, mould, smelly, hair in the bath, dusty
location: close to the station, walking distance, neighbourhood, central, far from everything, the view, easy to get to
rooms, accommodation: bed, bathroom, shower, spacious room, pillows, suite, air conditioning, towels, tiny room
facilities, amenities: pool, gym, parking, lift, lobby, spa, toilets
safety: dangerous, caught fire, sharp edges, felt safe, injured, side effects
content, story, writing: plot, characters, boring, well written, ending, episodes, acting, chapters
teaching, course, training: lecturer, explains clearly, lessons, assignments, exam, learnt a lot
pay, salary, benefits: underpaid, bonus, a raise, pension, wages
management, leadership: my boss, micromanaged, no direction, promotion, listens to staff
workload, hours, work-life balance: overtime, burnout, shifts, flexible working, understaffed
"""


def _listed(words: str) -> tuple[str, ...]:
    return tuple(word.strip() for word in words.split(","))


# The phrases of each theme, by its names.
THEMES = {
    _listed(names): _listed(phrases)
    for line in _THEMES.replace("\n    ", " ").strip().splitlines()
    for names, phrases in [line.split(":")]
}
# What is said of the whole, and so has no topic.
WHOLE_THINGS = (
    *("it", "this", "thing", "product", "item", "app", "application", "everything", "experience", "purchase"),
    *("one", "stuff", "company", "place", "program", "problem", "issue"),
)
VERDICTS = _listed(
    """great, good, the best, amazing, perfect, nice, love it, I like it, very happy with it, thanks, highly recommend,
    would buy again, we will be back, five stars, my favourite, you must try it, bad, terrible, the worst, not good,
    it sucks, hate it, disappointed, annoying, frustrating, useless, do not buy, never again, avoid, one star,
    waste of time, please fix it, needs work, ok"""
)


class ThemeSpace:
    """A sentence encoder's vectors, less what all of customers' remarks share, so that unrelated ones lie at 0."""

    def __init__(self, encoder: SentenceEncoder) -> None:
        self.encoder = encoder
        phrases = [[*names, *own] for names, own in THEMES.items()]
        vectors = encoder.embed([phrase for own in phrases for phrase in own])
        self._mean = vectors.mean(0)
        self.themes = self.centred(vectors).split(list(map(len, phrases)))
        self._whole = self.embed([*WHOLE_THINGS, *VERDICTS])

    @cached_property
    def _names(self) -> list[Tensor]:
        return [self.encoder.embed(names) for names in THEMES]

    def centred(self, vectors: Tensor) -> Tensor:
        return normalize(normalize(vectors) - self._mean)

    def embed(self, phrases: Sequence[str]) -> Tensor:
        return self.centred(self.encoder.embed(phrases))

    def phrases_like(self, name: str) -> Tensor:
        """The vectors of the theme that `name` names, or none."""
        vector = self.encoder.embed([name])
        likeness, index = torch.stack([self.encoder.similarity(vector, own).max() for own in self._names]).max(0)
        return self.themes[index] if likeness > _SAME_NAME else vector[:0]

    def generality(self, vectors: Tensor) -> Tensor:
        """(vectors,): how like a verdict on the whole each is."""
        return (vectors @ self._whole.T).amax(1)


def likeness_to(vectors: Tensor, themes: Sequence[Tensor]) -> Tensor:
    """(vectors, themes): half by a theme's nearest phrases, and half by the mean of them all."""

    def of_one(phrases: Tensor) -> Tensor:
        nearest = (vectors @ phrases.T).topk(min(_NEAREST_PHRASES, len(phrases))).values.mean(1)
        return (nearest + vectors @ normalize(phrases.mean(0), dim=0)) / 2

    return torch.stack(list(map(of_one, themes)), dim=1)
