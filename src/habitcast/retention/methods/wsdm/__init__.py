"""`wsdm`: the winner of the WSDM Cup 2022 retention task (Li, Cui and Wu). docs/wsdm.md maps the paper to this code."""
