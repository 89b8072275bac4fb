"""The Papers tab: a paper's sections with their roles and how much of each was read, and its summary."""

from .tab import Tab

TAB = Tab(
    title="Papers",
    pipeline_tasks=("paper-summarization",),
    hint="A paper, with each heading on its own line. A file may be PDF, LaTeX, Markdown, JATS, TEI or JSON.",
    examples=[
        [
            "Shade and the growth of basil\n\n1 Introduction\nGrowers disagree about shade. We ask what it does to "
            "basil in pots.\n\n2 Methods\nWe raised 40 plants for six weeks, and treated half of them.\n\n3 Results\n"
            "At harvest, the treated plants were 21% lighter.\n\n4 Conclusion\nGrowers should avoid it."
        ]
    ],
    typed_as=lambda model, text, _: text,
    view=lambda pipe, paper, result, _: {"roles": pipe.model.config.roles},
)
