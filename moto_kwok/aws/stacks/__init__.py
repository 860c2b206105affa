"""CloudFormation stacks that give Nodes: the resources and template forms that moto lacks."""
