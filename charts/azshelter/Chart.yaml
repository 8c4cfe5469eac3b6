apiVersion: v2
name: azshelter
description: An MCP server that runs commands safely, in a kernel sandbox or in Azure Cloud Shell
type: application
kubeVersion: ">=1.30.0-0"
home: https://github.com/azshelter/azshelter
# `make dist` sets version and appVersion.
version: 0.0.0-dev
appVersion: v0.0.0-dev
