//! `/v1/chat/completions`: a reply in OpenAI's shapes, whole or as a stream.

mod draft;
mod reply;
mod request;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use axum::Json;
use axum::extract::State;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::sync::mpsc::unbounded_channel;

pub(crate) use self::reply::Account;
use self::reply::{Ending, Reply};
pub(crate) use self::request::ChatRequest;
use crate::App;
use crate::admission::{Admitted, parse_body};
use crate::error::Result;

pub(crate) async fn complete(State(app): State<Arc<App>>, Admitted { place, body }: Admitted) -> Result<Response> {
    let request: ChatRequest = app.work(false, move |_| parse_body(&body)).await?;
    let streams = request.stream == Some(true);
    let streams_usage = request.stream_options.as_ref().is_some_and(|options| options.include_usage == Some(true));
    let head = json!({
        "id": format!("chatcmpl-{}", uuid::Uuid::new_v4().simple()),
        "object": if streams { "chat.completion.chunk" } else { "chat.completion" },
        "created": SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs(),
        "model": app.engine.name(),
    });
    let reply = Reply::start(app, request).await?;
    let headers = [("x-hedgerow-data-characters", reply.data_characters().to_string())];
    if !streams {
        return Ok((headers, Json(whole(reply.finish(|_| {}).await?, head))).into_response());
    }

    let (sender, mut events) = unbounded_channel();
    tokio::spawn(async move {
        let send = |data: String| drop(sender.send(Ok::<_, Infallible>(Event::default().data(data))));
        tokio::select! {
            () = stream(reply, head, streams_usage, send) => {}
            () = sender.closed() => {}
        }
        drop(place);
    });
    let events = futures_util::stream::poll_fn(move |context| events.poll_recv(context));
    Ok((headers, Sse::new(events).keep_alive(KeepAlive::default())).into_response())
}

fn whole(Ending { content, calls, reason, usage, account }: Ending, mut head: Value) -> Value {
    let content = (calls.is_empty() || !content.is_empty()).then_some(content);
    let mut message = json!({"role": "assistant", "content": content, "refusal": null});
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    head["choices"] = json!([{"index": 0, "message": message, "logprobs": null, "finish_reason": reason}]);
    (head["usage"], head["hedgerow"]) = (usage, account);
    head
}

async fn stream(reply: Reply, mut head: Value, with_usage: bool, send: impl Fn(String)) {
    if with_usage {
        head["usage"] = Value::Null;
    }
    let chunk = |delta: Value, reason: Option<&str>| {
        let mut chunk = head.clone();
        chunk["choices"] = json!([{"index": 0, "delta": delta, "logprobs": null, "finish_reason": reason}]);
        chunk
    };
    let send_delta = |delta| send(chunk(delta, None).to_string());
    send_delta(json!({"role": "assistant", "content": ""}));
    let Ending { calls, reason, usage, account, .. } =
        match reply.finish(|text| send_delta(json!({"content": text}))).await {
            Ok(ending) => ending,
            Err(failure) => return send(failure.body().to_string()),
        };
    for (index, mut call) in calls.into_iter().enumerate() {
        call["index"] = index.into();
        send_delta(json!({"tool_calls": [call]}));
    }
    let mut last = chunk(json!({}), Some(reason));
    last["hedgerow"] = account;
    send(last.to_string());
    if with_usage {
        (head["choices"], head["usage"]) = (json!([]), usage);
        send(head.to_string());
    }
    send("[DONE]".into());
}
