-- Holds a request until its backend has a server. After a minute it lets go, and HAProxy answers 503.
core.register_action("hold", { "http-req" }, function(txn)
    local backend = txn.f:be_name()
    for _ = 1, 1200 do
        if txn.f:nbsrv(backend) > 0 then return end
        core.msleep(50)
    end
end)
