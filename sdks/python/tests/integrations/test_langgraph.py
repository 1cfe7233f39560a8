from langchain_core.language_models.fake_chat_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command

from langgraph_recipe import buy_tool
from outlay import Guard

THREAD = {"configurable": {"thread_id": "chat-1"}}
ASK = {"messages": [("user", "Buy flyers.")]}


def graph_that_buys(workspace, tool, paid, *prices):
    def pay(payment):
        paid.append(str(payment.spend.amount))
        return "Bought."

    order = {"payee": "example-shop", "item": "flyers"}
    calls = [{"name": "buy", "id": f"call-{p}", "args": {**order, "dollars": p}} for p in prices]
    model = FakeMessagesListChatModel(
        responses=[AIMessage("", tool_calls=calls), AIMessage("Done.")]
    )
    guard = Guard(workspace.agent, workspace.executor)
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("tools", ToolNode([buy_tool(guard, tool, pay)]))
    graph.add_edge(START, "model").add_edge("tools", "model")
    graph.add_conditional_edges("model", tools_condition)
    return graph.compile(checkpointer=InMemorySaver())


def test_a_card_interrupts_the_graph_and_its_reruns_pay_each_call_once(workspace, tool):
    paid = []
    graph = graph_that_buys(workspace, tool, paid, "4.50", "30")
    [card] = graph.invoke(ASK, THREAD)["__interrupt__"]
    [again] = graph.invoke(Command(resume=True), THREAD)["__interrupt__"]
    assert (again.value["spend_id"], paid) == (card.value["spend_id"], ["4.50 USD"])

    workspace.approve(card.value["spend_id"])
    messages = graph.invoke(Command(resume=True), THREAD)["messages"]
    assert [message.content for message in messages[-2:]] == ["Bought.", "Done."]
    assert paid == ["4.50 USD", "30.00 USD"]


def test_the_model_is_told_of_a_denial_and_of_a_bad_amount(workspace, tool):
    paid = []
    messages = graph_that_buys(workspace, tool, paid, "500", "lots").invoke(ASK, THREAD)["messages"]
    assert "DENIED" in messages[-3].content
    assert "not a decimal" in messages[-2].content
    assert paid == []
