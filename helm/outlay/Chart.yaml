apiVersion: v2
name: outlay
description: The treasurer between AI agents and money
type: application
version: 0.1.0
appVersion: 0.1.0
# The first with the `sleep` hook turned on.
kubeVersion: ">=1.30.0-0"
