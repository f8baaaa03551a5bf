"""One evaluation on a cluster whose machines share nothing but a network, held against an inline run."""
