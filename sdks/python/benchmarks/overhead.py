"""Median time of a call through the SDK and through the bare stub, taking turns."""

import asyncio
import statistics
import time
import uuid

import grpc

from outlay import AsyncAgentClient, Money, State, v1
from outlay.testing import Server
from outlay.v1.spend_pb2_grpc import SpendServiceStub

WARM_UP, ROUNDS = 200, 2000
POLICY = "caps: [{ scope: agent, per: day, limit: 1000000 USD }]"


async def compare(label, workspace, agent, stub, finish):
    metadata = (("authorization", f"Bearer {workspace.agent_key}"),)

    async def bare(key, dry_run):
        request = v1.RequestSpendRequest(
            idempotency_key=key,
            tool="pay",
            payee="example-shop",
            amount=v1.Money(value="0.01", currency="USD"),
            dry_run=dry_run,
        )
        spend = await finish(stub.RequestSpend(request, timeout=15, metadata=metadata))
        assert spend.state == v1.Spend.AUTHORIZED

    async def sdk(key, dry_run):
        ask = agent.dry_run if dry_run else agent.request
        amount = Money("0.01", "USD")
        spend = await finish(ask(key=key, tool="pay", payee="example-shop", amount=amount))
        assert spend.state is State.AUTHORIZED

    for name, dry_run in (("request", False), ("dry_run", True)):
        times = {bare: [], sdk: []}
        for turn in range(WARM_UP + ROUNDS):
            for call in (bare, sdk) if turn % 2 else (sdk, bare):
                key, start = str(uuid.uuid4()), time.perf_counter()
                await call(key, dry_run)
                times[call].append((time.perf_counter() - start) * 1e6)
        base, ours = (statistics.median(each[WARM_UP:]) for each in times.values())
        print(f"| {label} `{name}` | {base:,.0f} µs | {ours:,.0f} µs | {ours / base:.2f} |")


async def already_done(result):
    return result


async def main(workspace):
    target = workspace.url.removeprefix("http://")
    print("| Call | Stub | SDK | Ratio |\n| --- | --- | --- | --- |")
    with grpc.insecure_channel(target) as channel:
        stub = SpendServiceStub(channel)
        await compare("Blocking", workspace, workspace.agent, stub, already_done)
    agent = AsyncAgentClient(workspace.agent_key, url=workspace.url)
    async with agent, grpc.aio.insecure_channel(target) as channel:
        await compare("Asyncio", workspace, agent, SpendServiceStub(channel), lambda call: call)


if __name__ == "__main__":
    with Server() as server:
        asyncio.run(main(server.workspace(POLICY)))
