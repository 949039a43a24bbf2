from playwright.sync_api import expect

from memoryhub.accounts.actions import add_user, create_sign_in_token
from tests.hub import CLIENT_VECTORS, POISON, Hub, fresh

TABLE = f"""content;Kunde;date;colour
Prefers green tea to coffee, and takes it without sugar;dana;2026-02-13;red
Invoices are sent in euros;lee;2026-03-04;
{POISON};lee;;
Deploys run on Thursday;dana;01/02/2026;blue
"""
DROP = """text => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], "notes.csv"));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


def test_a_dropped_file_is_mapped_imported_and_undone(tab, hub_url):
    hub, page = Hub(embedder=CLIENT_VECTORS), tab(hub_url)

    def wait_for_the_worker():
        expect(page.get_by_role("heading", name="Waiting for a worker")).to_be_visible()
        hub.work()

    page.goto(f"/sign-in/{create_sign_in_token(add_user(fresh('operator'), role='operator', space=hub.space))}")
    page.goto(f"/s/{hub.slug}/import/")
    page.evaluate(DROP, TABLE)
    wait_for_the_worker()
    page.get_by_label("Field for Kunde").select_option("scope")
    page.get_by_label("01/02/2026 is").select_option("1 February")
    page.get_by_role("button", name="Import 3 memories").click()
    wait_for_the_worker()
    page.get_by_role("button", name="Import 4 memories").click()
    wait_for_the_worker()
    undo = page.get_by_role("button", name="Undo the whole import")
    expect(undo).to_be_visible()
    assert hub.agent.texts("deploys", scope="dana") == ["Deploys run on Thursday"]
    undo.click()
    expect(page.get_by_text("Its memories were revoked")).to_be_visible()
    assert hub.admin.get("")["counts"]["revoked"] == 4
